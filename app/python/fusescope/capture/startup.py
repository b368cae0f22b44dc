"""Sets up a process of the user's command, as the recorder or `apply` has asked."""

import atexit
import json
import sys

from fusescope import native
from fusescope.adapters import inductor
from fusescope.capture.hooks import Hooks
from fusescope.capture.session import Session
from fusescope.plans.applying import AppliedPlan
from fusescope.plans.planned import PlannedCompiler, read_plan


def _finish_at_exit(session: Session) -> None:
    if error := getattr(sys, "last_value", None):  # The script ended in an exception.
        if native.is_out_of_memory(error):
            session.notice("The script ran out of memory. Workers share it, unless you give --no-overlap.")
        return
    with inductor.without_compile_pools():  # They have shut down by now.
        session.conclude()


def capture_this_process(options_json: str) -> None:
    options = json.loads(options_json)
    plan = options.pop("plan")
    if not options:
        atexit.register(AppliedPlan(read_plan(plan)).close)
        return
    session = Session(**options)
    atexit.register(Hooks(session, PlannedCompiler(read_plan(plan), session) if plan else None).close)
    atexit.register(_finish_at_exit, session)
