"""`fusescope.record`: records one call of a function."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from fusescope.capture.ending import StopScript
from fusescope.capture.hooks import Hooks
from fusescope.capture.session import Session
from fusescope.command import run_command
from fusescope.native import InputError
from fusescope.run import Run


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
    with tempfile.TemporaryDirectory(prefix="fusescope-") as spool:
        _capture(Session(spool, regions, reference=reference, whole_step=whole_step), fn, args, kwargs or {})
        command = ["record", "--captured", spool, "--output", str(path.absolute())]
        command += ["--force"] * force + (["--providers", ",".join(providers)] if providers else [])
        name = getattr(fn, "__qualname__", type(fn).__name__)
        run_command([*command, f"fusescope.record({name})"])
    return Run(path, keep_alive=folder)


def _capture(session: Session, fn: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    torch._dynamo.reset()
    try:
        with Hooks(session) as hooks:
            hooks.call_outermost(fn, fn, args, kwargs)
            session.conclude()
    except StopScript:
        pass  # The recorder finds the reason among the messages.
    finally:
        torch._dynamo.reset()
