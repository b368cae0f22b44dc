"""A dataset's state with nothing left out, for workers that outlive an epoch."""

import types
import zlib
from typing import Any

import numpy
import torch

from fusescope.switches.guards.dataset_state import DatasetState


class WholeState(DatasetState):
    """It raises ValueError where looking at everything would take too long."""

    _MOST_OBJECTS, _MOST_BYTES = 300_000, 1 << 28

    def __init__(self, roots: list[Any]) -> None:
        self._objects = self._bytes = 0
        super().__init__(roots, [], self._MOST_OBJECTS)
        if self.has_iterator:
            raise ValueError("it holds an iterator or an open file")

    def _make_room(self, objects: int = 0, size_bytes: int = 0) -> None:
        self._objects, self._bytes = self._objects + objects, self._bytes + size_bytes
        if self._objects > self._MOST_OBJECTS or self._bytes > self._MOST_BYTES:
            raise ValueError("it is too large")

    def _parts_of(self, value: Any, places: list[int]) -> list[Any]:
        kind = type(value)
        is_collection = issubclass(kind, list | tuple | dict | set | frozenset)
        self._make_room(objects=1 + (len(value) if is_collection else 0))
        # By their contents, since a write through `.data` or NumPy leaves no other mark.
        if issubclass(kind, torch.Tensor):
            self._make_room(size_bytes=value.nbytes)
            flat = value.detach().reshape(-1).contiguous()
            return [*value.shape, str(value.dtype), zlib.crc32(flat.view(torch.uint8).numpy())]
        if issubclass(kind, numpy.ndarray) and not issubclass(kind, numpy.memmap):
            self._make_room(value.size * value.dtype.hasobject, value.nbytes)
            return [*value.shape, *(value.flat if value.dtype.hasobject else [zlib.crc32(value.tobytes())])]
        if is_collection:
            values = dict.values(value) if issubclass(kind, dict) else ()
            return [len(value), *value, *values, kind, getattr(value, "__dict__", None)]
        return [*super()._parts_of(value, places), *self._hidden_parts_of(value)]

    @staticmethod
    def _hidden_parts_of(value: Any) -> list[Any]:
        """Compiled classes, such as fast tokenizers, show their settings only to pickle."""
        generators = torch.Generator | numpy.random.RandomState | numpy.random.Generator
        if callable(value) or isinstance(value, generators | numpy.ndarray):
            return []
        for name in ("__getstate__", "__reduce__"):
            method = getattr(type(value), name, None)
            if method is not getattr(object, name, None) and not isinstance(method, types.FunctionType):
                return [getattr(value, name)()]
        return []
