"""nvFuser's Python bindings. The caller has seen to it that they are imported."""

import contextlib
import functools
import json
import os
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from fusescope.adapters.patching import Function, Patch, replacing, wrapping
from fusescope.adapters.tensors import signature_of
from fusescope.native import Json

PACKAGE = "nvfuser_direct"

_first_definitions: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


def replacing_execution(hook: Function) -> Patch:
    """`hook` gets the definition, its inputs, its options, and a function that really executes it."""
    definition_type = sys.modules[PACKAGE].FusionDefinition
    real = definition_type.execute

    def execute(fusion: Any, inputs: Any, **kwargs: Any) -> Any:
        options = {name: kwargs.get(f"_{name}_options") or [] for name in ("enable", "disable")}
        return hook(fusion, inputs, options, functools.partial(real, fusion, inputs, **kwargs))

    return replacing(definition_type, "execute", torch.compiler.disable(execute))


def sharing_kernels() -> Patch:
    """Thunder has nvFuser compile every layer's copy of a fusion. Those first run in here compile once."""

    def execute(real: Function, fusion: Any, inputs: Any, **options: Any) -> Any:
        if not hasattr(fusion, "fec"):
            first = _first_definitions.setdefault((repr(fusion), signature_of(inputs), repr(options)), fusion)
            if hasattr(first, "fec"):
                fusion.fec = first.fec
        return real(fusion, inputs, **options)

    return wrapping(sys.modules[PACKAGE].FusionDefinition, "execute", execute)


@contextlib.contextmanager
def timer_events() -> Iterator[list[Json]]:
    """Empty unless NVFUSER_TRACE is set. nvFuser writes each event at once, on a line of its own."""
    events: list[Json] = []
    trace = Path(os.environ.get("NVFUSER_TRACE", os.devnull))
    start = trace.stat().st_size if trace.exists() else 0
    yield events
    with trace.open("rb") as file:
        file.seek(start)
        events += [json.loads(line.rstrip(b",\n")) for line in file if b'"ph"' in line]
