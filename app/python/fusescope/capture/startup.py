"""Sets up a process of the user's command, as the recorder or `apply` has asked."""

import atexit
import functools
import json
import sys

import torch

from fusescope import native
from fusescope.adapters import inductor
from fusescope.capture.hooks import Hooks
from fusescope.capture.session import Session
from fusescope.plans.applying import AppliedPlan
from fusescope.plans.planned import PlannedCompiler, read_plan
from fusescope.tracing.tracer import Tracer


def _finish_at_exit(session: Session) -> None:
    if error := getattr(sys, "last_value", None):  # The script ended in an exception.
        if native.is_out_of_memory(error):
            session.notice("The script ran out of memory. Workers share it, unless you give --no-overlap.")
        return
    with inductor.without_compile_pools():  # They have shut down by now.
        session.conclude()


def _trace_alone(session: Session, last_step: int) -> None:
    tracer = Tracer(session, last_step)
    atexit.register(tracer.close)
    atexit.register(tracer.report)
    tracer.start()


def _capture(session: Session, plan: str | None, traces: bool) -> None:
    # Its patches outlast the hooks, and so must lie beneath theirs.
    tracer = Tracer(session) if traces else None

    hooks = Hooks(session, PlannedCompiler(read_plan(plan), session) if plan else None)

    def trace_next_steps(tracer: Tracer) -> None:
        hooks.close()
        torch.compiler.reset()
        tracer.enter_context(session.quiet())
        tracer.start()

    if tracer:
        session.afterwards = functools.partial(trace_next_steps, tracer)
        atexit.register(tracer.report)
    atexit.register(hooks.close)
    atexit.register(_finish_at_exit, session)


def capture_this_process(options_json: str) -> None:
    options = json.loads(options_json)
    plan = options.pop("plan")
    if not options:
        atexit.register(AppliedPlan(read_plan(plan)).close)
    elif (real_step := options.pop("real_step")) == "alone":
        _trace_alone(Session(**options), options["steps"])
    else:
        _capture(Session(**options), plan, traces=real_step == "after capture")
