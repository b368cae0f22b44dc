"""Spares Thunder work that can take minutes on a large model, and changes no kernel."""

import contextlib
import sys
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

from torch import fx, nn

from fusescope.regions.tensors import signature_of

_first_definitions: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def sharing_kernels() -> Iterator[None]:
    """Thunder has nvFuser compile every layer's copy of a fusion. Those first run in here compile once."""
    definition_type = sys.modules["nvfuser_direct"].FusionDefinition
    real_execute = definition_type.execute

    def execute(fusion: Any, inputs: Any, **options: Any) -> Any:
        if not hasattr(fusion, "fec"):
            first = _first_definitions.setdefault((repr(fusion), signature_of(inputs), repr(options)), fusion)
            if hasattr(first, "fec"):
                fusion.fec = first.fec
        return real_execute(fusion, inputs, **options)

    with mock.patch.object(definition_type, "execute", execute):
        yield


def failing_quickly(split: nn.Module) -> nn.Module:
    """A graph module adorns an error with its source, which takes Thunder's interpreter many minutes."""
    for module in split.modules():
        if isinstance(module, fx.GraphModule):
            type(module)._wrapped_call = staticmethod(nn.Module._wrapped_call_impl)
    return split
