"""`fusescope.record`: records one call of a function."""

import functools
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from fusescope.agent.function_steps import trace_under_each_compiler
from fusescope.command import run_command
from fusescope.native import InputError
from fusescope.regions.capture.hooks import Capture
from fusescope.regions.capture.session import Session, StopScript
from fusescope.run import Run
from fusescope.spool import Spool
from fusescope.watch.events import Call, Phase
from fusescope.watch.hooks import Watch


def record(
    fn: Callable[..., Any],
    *args: Any,
    kwargs: dict[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    regions: str = "auto",
    providers: Sequence[str] | None = None,
    reference: Callable[..., Any] | None = None,
    whole_step: bool = False,
) -> Run:
    """Calls `fn(*args, **kwargs)` once, and times its regions in worker processes.

    Backward regions are included if `fn` calls backward. Without `output`, the run is a temporary file that
    lasts as long as the result. The other options are those of `fusescope record`. Dynamo's caches are
    cleared, so functions compiled before will compile again. `whole_step` calls `fn` many more times.
    """
    if regions not in ("auto", "thunder", "fx", "nvfuser"):
        raise InputError(f"regions must be auto, thunder, fx or nvfuser, not {regions!r}.")
    folder = tempfile.TemporaryDirectory(prefix="fusescope-")
    path = Path(output or Path(folder.name) / "run.fusescope")
    with tempfile.TemporaryDirectory(prefix="fusescope-") as workspace:
        spool = Path(workspace, "spool")
        spool.mkdir()
        session = Session(Spool(str(spool)), regions, reference)
        _capture(session, fn, args, kwargs or {})
        if whole_step and session.has_regions:
            trace_under_each_compiler(functools.partial(fn, *args, **kwargs or {}), session.spool)
        command = ["record", "--captured", str(spool), "--output", str(path.absolute())]
        command += ["--force"] * force + (["--providers", ",".join(providers)] if providers else [])
        name = getattr(fn, "__qualname__", type(fn).__name__)
        run_command([*command, f"fusescope.record({name})"])
    return Run(path, keep_alive=folder)


def _capture(session: Session, fn: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    torch._dynamo.reset()
    try:
        watch = Watch.of_this_process()
        with Capture(watch, session):
            watch.call(Call(Phase.FORWARD, fn, fn, tuple(args), kwargs))
            session.finish()
    except StopScript:
        pass  # The recorder finds the reason among the messages.
    finally:
        torch._dynamo.reset()
