"""Sets up a process of the user's command, as the recorder or `apply` has asked."""

import atexit

from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.watch.hooks import Watch


def _start_task(watch: Watch, spool: Spool, settings: Json) -> None:
    """Each task imports only what it needs, since the script waits for that."""
    from fusescope.agent.ending import DyingSilently, end_script

    def stop() -> None:
        spool.send("done")
        end_script(spool.send)

    watch.add(DyingSilently())
    if settings["task"] == "capture":
        from fusescope.agent.capturing import CaptureTask

        atexit.register(CaptureTask(watch, spool, settings, stop).conclude_at_exit)
        return
    from fusescope.agent.trial import TrialTracer
    from fusescope.agent.turns import TracerInTurn

    kind = TrialTracer if settings["task"] == "trial" else TracerInTurn
    tracer = kind(watch, spool, stop, settings)
    atexit.register(tracer.close)
    atexit.register(tracer.report)


def start_agent(settings: Json) -> None:
    watch, spool = Watch.of_this_process(), Spool(settings.get("spool"))
    if "task" in settings:
        _start_task(watch, spool, settings)
    else:
        from fusescope.switches.backend import read_plan
        from fusescope.switches.board import Switchboard

        atexit.register(Switchboard(watch, spool, read_plan(settings["plan"], spool)).close)
