"""Sets up a process of the user's command, as the recorder or `apply` has asked."""

import atexit
import sys
from pathlib import Path
from typing import Any

from fusescope.adapters.file_rendezvous import await_all_ranks
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.watch.hooks import Watch

_RANKS_PATIENCE_S = 60


def _start_task(watch: Watch, spool: Spool, settings: Json) -> None:
    """Each task imports only what it needs, since the script waits for that."""
    from fusescope.agent.ending import DyingSilently, end_script

    def stop() -> None:
        spool.send("done")
        end_script(spool.send)

    def refuse_rendezvous(url: str) -> None:
        spool.send(
            "failed",
            message=f"The other ranks did not come to {url} in {_RANKS_PATIENCE_S} s. Its writes are "
            "diverted, so ranks that another fusescope has started cannot see it. Let them meet through "
            "env:// or tcp://, or name the file with --keep-writes and delete it afterwards.",
        )
        stop()

    if not settings.get("keeps_writes"):
        await_all_ranks(_RANKS_PATIENCE_S, refuse_rendezvous)
    watch.add(DyingSilently())
    if settings["task"] == "capture":
        from fusescope.agent.capturing import CaptureTask

        atexit.register(CaptureTask(watch, spool, settings, stop).conclude_at_exit)
        return
    if settings["task"] == "rehearse":
        from fusescope.agent.rehearsal import Rehearsal

        Rehearsal(watch, spool, stop)
        return
    from fusescope.agent.long_trial import LongTrial
    from fusescope.agent.trial import TrialTracer
    from fusescope.agent.turns import TracerInTurn
    from fusescope.tracing.job_tracer import JobTracer

    tracer: Any
    if settings["window_s"] or settings["from_step"] > 1:
        limits = (settings[key] for key in ("window_s", "from_step", "steps", "script_steps"))
        tracer = JobTracer(watch, spool, stop, *limits)
    elif settings["task"] == "trial":
        tracer = (LongTrial if settings["trial"]["watch_s"] else TrialTracer)(watch, spool, stop, settings)
    else:
        tracer = TracerInTurn(watch, spool, stop, settings)
    atexit.register(tracer.close)
    atexit.register(tracer.report)


def _trace_whole_training(settings: Json) -> None:
    from fusescope.tracing.live import LiveTracer

    def finish() -> None:
        tracer.finish()
        if tracer.saved:
            print(f"fusescope: Saved {tracer.saved}. `fusescope show` gives its summary.", file=sys.stderr)

    given = (settings[key] for key in ("replace", "command", "window_s", "from_step"))
    tracer = LiveTracer(Path(settings["run"]), *given)
    atexit.register(finish)


def start_agent(settings: Json) -> None:
    watch, spool = Watch.of_this_process(), Spool(settings.get("spool"))
    if "task" in settings:
        _start_task(watch, spool, settings)
    elif "run" in settings:
        _trace_whole_training(settings)
    else:
        from fusescope.switches.backend import read_plan
        from fusescope.switches.board import Switchboard

        atexit.register(Switchboard(watch, spool, read_plan(settings["plan"], spool)).close)
