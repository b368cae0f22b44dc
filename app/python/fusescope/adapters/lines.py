"""Finds the line of the user's code, or of a model library, that an op comes from."""

import functools
import linecache
import os
import re
import sysconfig
import traceback
from collections.abc import Iterable
from types import FrameType

import torch

from fusescope.native import Json

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_PLUMBING = (
    f"{os.sep}thunder{os.sep}",
    f"{os.sep}nvfuser_direct{os.sep}",
    os.path.dirname(torch.__file__) + os.sep,
)
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_FOLDER = sysconfig.get_path("stdlib") + os.sep


def is_plumbing(file: str) -> bool:
    return file.startswith(_OWN_FOLDER) or any(part in file for part in _PLUMBING)


def innermost_line(frames: Iterable[tuple[str, int]]) -> list[Json]:
    """The last frame outside torch and the compilers, in a list that is empty if there is none."""
    for file, line in reversed(list(frames)):
        if not file.startswith("<") and not is_plumbing(file):
            return [{"file": file, "line": line, "text": linecache.getline(file, line).strip()}]
    return []


def line_of_node(node: torch.fx.Node) -> list[Json]:
    return innermost_line(
        (file, int(line)) for file, line in _FRAME.findall(node.meta.get("stack_trace") or "")
    )


def line_of_caller() -> list[Json]:
    return innermost_line((frame.filename, frame.lineno or 0) for frame in traceback.extract_stack())


@functools.cache
def whose(file: str) -> str:
    """As core/model/trace.h's Code."""
    if file == torch.serialization.__file__:  # Saving a checkpoint launches nothing.
        return "standard"
    # Triton's launchers and Dynamo's guards are made by exec.
    is_generated = file.startswith(("<eval_with_key", "<string>"))
    if is_plumbing(file) or is_generated or f"-packages{os.sep}triton{os.sep}" in file:
        return "framework"
    if f"-packages{os.sep}" in file:
        return "library"
    return "standard" if file.startswith(("<frozen", _STANDARD_FOLDER)) else "own"


Line = tuple[str, int]


def users_line(frame: FrameType | None) -> Line | None:
    """The innermost that is in no library. It is quick enough for each step."""
    while frame and whose(frame.f_code.co_filename) != "own":
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def line_json(line: Line | None) -> Json | None:
    return line and {"file": line[0], "line": line[1], "text": linecache.getline(*line).strip()}
