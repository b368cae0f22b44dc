"""Tells whether anything that loading a batch can reach has changed."""

import ctypes
import dis
import functools
import gc
import itertools
import logging
import random
import sys
import sysconfig
import types
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy
import torch


@functools.cache
def _globals_read_by(code: types.CodeType) -> list[str]:
    inner = (
        name for own in code.co_consts if isinstance(own, types.CodeType) for name in _globals_read_by(own)
    )
    return [*(own.argval for own in dis.get_instructions(code) if own.opname == "LOAD_GLOBAL"), *inner]


def _is_installed(file: str | None) -> bool:
    return not file or "-packages/" in file or file.startswith(("<frozen", sysconfig.get_path("stdlib")))


class DatasetState:
    """Of a collection with more than `most_items`, only the items at the batch's indices count, and a
    few more.
    """

    def __init__(self, roots: list[Any], indices: Any, most_items: int = 64) -> None:
        self.arrays: list[numpy.ndarray] = []  # Those that are too large to be read whole
        self.has_iterator = False
        self._most_items = most_items
        self._facts: list[Any] = []
        seen: dict[int, Any] = {}
        places = [own for own in (indices if isinstance(indices, list) else [indices]) if type(own) is int]
        waiting = [(root, places) for root in roots]
        for value, places in waiting:
            if type(value) in (int, float, bool, type(None)):
                self._facts.append(value)
            elif type(value) in (str, bytes):
                self._facts.append(hash(value))
            elif id(value) not in seen and len(seen) < 2000 * most_items:
                seen[id(value)] = value
                if isinstance(value, torch.utils.data.Subset):
                    waiting.append(
                        (value.dataset, [int(value.indices[own]) for own in places if own < len(value)])
                    )
                waiting += ((own, places) for own in self._parts_of(value, places))
        self.digest = zlib.crc32(repr(self._facts).encode())

    def _some_of(self, count: int, places: list[int]) -> list[int]:
        if count <= self._most_items:
            return list(range(count))
        return [*range(0, count, count // 8), count - 1, *(own for own in places if 0 <= own < count)]

    def _parts_of(self, value: Any, places: list[int]) -> list[Any]:
        kind = type(value)
        self._facts.append(id(kind))
        if issubclass(kind, torch.Tensor):
            return [
                value.is_inference() or value._version,
                value.data_ptr() if value.layout == torch.strided else 0,
            ]
        if issubclass(kind, numpy.ndarray):
            return self._parts_of_array(value, places)
        if issubclass(kind, list | tuple):
            return [len(value), *(value[own] for own in self._some_of(len(value), places))]
        if issubclass(kind, dict):
            ends = itertools.chain(
                itertools.islice(value.values(), 4 * self._most_items),
                itertools.islice(reversed(value.values()), 8),
            )
            return [len(value), *ends, *(dict.get(value, own) for own in places)]
        if issubclass(kind, set | frozenset):
            return [len(value)]
        if issubclass(kind, numpy.generic | bytearray | ctypes.Array | ctypes._SimpleCData):
            return [bytes(memoryview(value))]
        if issubclass(
            kind, torch.Generator | random.Random | numpy.random.Generator | numpy.random.RandomState
        ):
            return [self._state_of_generator(value)]
        if kind is types.FunctionType:
            return self._parts_of_function(value)
        if issubclass(kind, type):
            is_installed = _is_installed(getattr(sys.modules.get(value.__module__), "__file__", None))
            own = (part for name, part in vars(value).items() if name != "__init__")
            return [] if is_installed and value.__module__ != "__main__" else [*own, *value.__bases__]
        if issubclass(kind, types.ModuleType | types.BuiltinFunctionType | logging.Logger):
            return []
        self.has_iterator |= issubclass(kind, Iterator)
        getattr(
            value, "__dict__", None
        )  # What the collector sees must not depend on whether that was asked for.
        return [
            len(value) if issubclass(kind, Mapping) else 0,
            kind,
            *gc.get_referents(value)[: self._most_items],
        ]

    def _parts_of_array(self, array: Any, places: list[int]) -> list[Any]:
        if array.dtype == object:
            return [array.size, *(array.flat[own] for own in self._some_of(array.size, places))]
        if array.nbytes <= 1024 * self._most_items and not isinstance(array, numpy.memmap):
            return [array.tobytes()]
        self.arrays.append(array)
        if (
            isinstance(array, numpy.memmap) or array.ndim == 0
        ):  # Workers see its changes, and a look would read it.
            return [id(array)]
        return [
            id(array),
            array[(self._some_of(len(array), places), *[slice(8)] * (array.ndim - 1))].tobytes(),
        ]

    @staticmethod
    def _state_of_generator(source: Any) -> Any:
        if source is torch.default_generator or source is numpy.random.mtrand._rand or source is random._inst:
            return None  # Each worker gets its own seed for these.
        if isinstance(source, torch.Generator):
            return source.get_state().numpy().tobytes()
        if isinstance(source, random.Random):
            return None if isinstance(source, random.SystemRandom) else hash(source.getstate()[1])
        return repr(
            source.bit_generator.state if isinstance(source, numpy.random.Generator) else source.get_state()
        )

    @staticmethod
    def _parts_of_function(function: Any) -> list[Any]:
        parts = list(function.__closure__ or ())
        if _is_installed(function.__code__.co_filename):
            return parts
        parts += [function.__defaults__, *map(function.__globals__.get, _globals_read_by(function.__code__))]
        modules = [
            own
            for own in parts
            if type(own) is types.ModuleType and not _is_installed(vars(own).get("__file__"))
        ]
        return parts + [vars(own).get(name) for own in modules for name in function.__code__.co_names]
