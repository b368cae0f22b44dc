"""Finds the line of the user's code, or of a model library, that an op comes from."""

import linecache
import os
import re
import traceback
from collections.abc import Iterable

import torch

from fusescope.native import Json

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_PLUMBING = (
    f"{os.sep}thunder{os.sep}",
    f"{os.sep}nvfuser_direct{os.sep}",
    os.path.dirname(torch.__file__) + os.sep,
)
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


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
