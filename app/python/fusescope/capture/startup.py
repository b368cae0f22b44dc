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
from fusescope.native import Json
from fusescope.plans.applying import apply
from fusescope.plans.planned import PlannedCompiler, read_plan
from fusescope.tracing.tracer import Tracer
from fusescope.tuning.trial import TrialTracer


def _finish_at_exit(session: Session) -> None:
    if error := getattr(sys, "last_value", None):  # The script ended in an exception.
        if native.is_out_of_memory(error):
            session.notice("The script ran out of memory. Workers share it, unless you give --no-overlap.")
        return
    with inductor.without_compile_pools():  # They have shut down by now.
        session.conclude()


def _trace_alone(tracer: Tracer) -> None:
    atexit.register(tracer.close)
    atexit.register(tracer.report)
    tracer.start()


def _try_plan(session: Session, last_step: int, request: Json, plan: str | None) -> None:
    tracer = TrialTracer(session, last_step, request)
    _trace_alone(tracer)
    if plan:
        tracer.board = tracer.enter_context(apply(read_plan(plan), session.notice))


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
        atexit.register(apply(read_plan(plan)).close)
        return
    real_step, trial = options.pop("real_step"), options.pop("trial")
    session = Session(**options)
    if trial:
        _try_plan(session, options["steps"], trial, plan)
    elif real_step == "alone":
        _trace_alone(Tracer(session, options["steps"]))
    else:
        _capture(session, plan, traces=real_step == "after capture")
