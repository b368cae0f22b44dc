"""Compilers' errors run to pages. This finds the line that tells, and keeps the rest."""

import re
import traceback

_MOST_SUMMARY_CHARACTERS = 600
_MOST_ERROR_CHARACTERS = 200_000
# nvFuser and c10 put a plea for a bug report before the cause, and their own stack after it.
_PLEA = re.compile(
    r"^.*?(INTERNAL ASSERT FAILED|NVF_ERROR).*?(please report a bug[^.]*?(\S+/issues\S*|PyTorch)\.?)", re.S
)
_NOISE = re.compile(r"Exception raised from |frame #\d+|Set TORCHDYNAMO_VERBOSE|Traceback \(most recent")
_CAUSE = re.compile(r"\berror\b ?:|^\w*(Error|Exception): |^Expected ")
_OTHER_DTYPE = re.compile(r"to be bound to a tensor of dtype (\w+), but got a tensor of dtype (\w+)")


def summary_of(error: BaseException) -> str:
    """The error's first lines, and the first that states a cause if that comes later."""
    lines = [line.strip() for line in _PLEA.sub("", str(error)).splitlines()]
    lines = [line for line in lines if line and not _NOISE.match(line)]
    # A line such as "Expr eval provided the error:" only announces the next one.
    causes = (
        " ".join(lines[place : place + 2]) if line.endswith(":") else line
        for place, line in enumerate(lines)
        if _CAUSE.search(line)
    )
    cause = next(causes, None)
    room = _MOST_SUMMARY_CHARACTERS
    text = " ".join(lines[:2])[:room]
    if cause and cause[: room // 2] not in text:
        text = f"{lines[0][: room // 4]} ... {cause}"[:room]
    return f"{type(error).__name__}: {text}".rstrip(": ")


def whole_text_of(error: BaseException) -> str:
    text = "".join(traceback.format_exception(error))
    half = _MOST_ERROR_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


def fault_of_caller(error: BaseException, caller: str) -> str | None:
    """Set if nvFuser refused its inputs, which is the fault of whoever wrote the definition."""
    if found := _OTHER_DTYPE.search(str(error)):
        return f"{caller} is at fault, since it declared an input as {found[1]} and passed {found[2]}"
    return None
