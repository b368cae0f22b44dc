"""`fusescope.record`: records one call of a function."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from fusescope.capture.hooks import Hooks
from fusescope.capture.session import Session, StopScript
from fusescope.installation import COMMAND, command_environment
from fusescope.native import InputError, MeasureError
from fusescope.run import Run

_BAD_INPUT = 2


def record(
    fn: Callable[..., Any],
    *args: Any,
    kwargs: dict[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    regions: str = "auto",
    providers: Sequence[str] | None = None,
    reference: Callable[..., Any] | None = None,
) -> Run:
    """Calls `fn(*args, **kwargs)` once, and times its regions in worker processes.

    Backward regions are included if `fn` calls backward. Without `output`, the run is a temporary file that
    lasts as long as the result. The other options are those of `fusescope record`. Dynamo's caches are
    cleared, so functions compiled before will compile again.
    """
    if regions not in ("auto", "thunder", "fx", "nvfuser"):
        raise InputError(f"regions must be auto, thunder, fx or nvfuser, not {regions!r}.")
    folder = tempfile.TemporaryDirectory(prefix="fusescope-")
    path = Path(output or Path(folder.name) / "run.fusescope")
    with tempfile.TemporaryDirectory(prefix="fusescope-") as spool:
        _capture(Session(spool, regions, reference=reference), fn, args, kwargs or {})
        command = [str(COMMAND), "record", "--captured", spool, "--output", str(path.absolute())]
        command += ["--force"] * force + (["--providers", ",".join(providers)] if providers else [])
        name = getattr(fn, "__qualname__", type(fn).__name__)
        _run_recorder([*command, f"fusescope.record({name})"])
    return Run(path, keep_alive=folder)


def _capture(session: Session, fn: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    torch._dynamo.reset()
    try:
        with Hooks(session) as hooks:
            hooks.call_outermost(fn, fn, args, kwargs)
    except StopScript:
        pass  # The recorder finds the reason among the messages.
    finally:
        torch._dynamo.reset()
    session.finish()


def _run_recorder(command: list[str]) -> None:
    with subprocess.Popen(command, env=command_environment(), stderr=subprocess.PIPE, text=True) as recorder:
        last_line = ""
        for line in recorder.stderr or ():
            print(last_line, end="", file=sys.stderr)
            last_line = line
    if recorder.returncode != 0:
        raise (InputError if recorder.returncode == _BAD_INPUT else MeasureError)(
            last_line.removeprefix("fusescope: ").strip()
        )
    print(last_line, end="", file=sys.stderr)
