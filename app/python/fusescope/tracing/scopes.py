"""Scopes in the form that core/import/live_step.cpp reads."""

from collections.abc import Iterable

from fusescope.native import Json

# The fields of core/model/trace.h's Label: kind, name, file, line, text and code
Label = tuple[str, str, str, int, str, str]
Scope = tuple[Label, int, int]  # With its start and end, from time.time_ns()


def label(kind: str, name: str, text: str = "") -> Label:
    return (kind, name, "", 0, text, "framework")


def scopes_json(scopes: Iterable[Scope]) -> Json:
    numbers: dict[Label, int] = {}
    rows = [(numbers.setdefault(own, len(numbers)), start_ns, end_ns) for own, start_ns, end_ns in scopes]
    fields = ("kind", "name", "file", "line", "text", "code")
    return {"labels": [dict(zip(fields, own, strict=True)) for own in numbers], "scopes": rows}
