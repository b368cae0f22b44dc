"""Calls the C++ core through its C API."""

import ctypes
import functools
import json
from typing import Any

from fusescope.errors import summary_of as summary_of
from fusescope.installation import LIBRARY

Json = dict[str, Any]

OUT_OF_MEMORY = "skipped: out of memory. If workers shared the device, try --workers 1"


class InputError(ValueError):
    """Bad usage, or missing or unreadable input."""


class MeasureError(RuntimeError):
    """The code under test failed, or could not be measured."""


class SkippedError(Exception):
    """There is nothing to measure here, and nobody is at fault."""


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(LIBRARY))
    loaded.fusescope_call.restype = loaded.fusescope_sample.restype = ctypes.c_void_p
    loaded.fusescope_free.argtypes = [ctypes.c_void_p]
    return loaded


def encode(request: Json) -> bytes:
    """A path or source line may hold bytes that are not UTF-8, which JSON cannot carry."""
    return json.dumps(request, allow_nan=False, ensure_ascii=False).encode(errors="replace")


def take_reply(address: int) -> Any:
    reply = json.loads(ctypes.string_at(address))
    library().fusescope_free(address)
    if "error" in reply:
        raise (InputError if reply["kind"] == "input" else MeasureError)(reply["error"])
    return reply["result"]


def call(function: str, **request: Any) -> Any:
    return take_reply(library().fusescope_call(function.encode(), encode(request)))


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's allocator has a type for it. The driver, Triton and nvFuser say it in words."""
    return type(error).__name__ in ("OutOfMemoryError", "MemoryError") or "out of memory" in str(error)


def is_skip(error: BaseException) -> bool:
    """Whether it says nothing against the code that raised it."""
    return isinstance(error, SkippedError) or is_out_of_memory(error)


def status_of(error: BaseException, failure: str) -> str:
    """What is stored in the place of times."""
    if isinstance(error, SkippedError):
        return f"skipped: {error}"
    return OUT_OF_MEMORY if is_out_of_memory(error) else f"{failure}: {summary_of(error)}"
