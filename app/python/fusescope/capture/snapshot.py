"""Finds the Python state that a model's call can reach, and remembers it."""

import argparse
import collections
import functools
import io
import random
import sys
import threading
import types
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from fusescope.arguments import is_plain
from fusescope.capture.saved import (
    Saved,
    SavedArray,
    SavedAttribute,
    SavedEntries,
    SavedGlobal,
    SavedItems,
    SavedRandom,
    SavedTensor,
)

# A model can reach a whole data set. These keep the search short.
_MOST_OBJECTS = 200_000
_MOST_ITEMS = 4096

_ATOMS = {int, float, bool, str, bytes, type(None), torch.dtype, torch.device}
_MACHINERY = {"torch", "thunder", "triton", "nvfuser_direct", "fusescope", "numpy", *sys.stdlib_module_names}
_PLAIN_OBJECTS = (
    nn.Module,
    types.SimpleNamespace,
    argparse.Namespace,
    collections.UserDict,
    collections.UserList,
)
# These go on during a replay, and turning them back would lose their work.
_ONGOING = (threading.Thread, io.IOBase, torch.utils.data.Dataset, torch.utils.data.DataLoader)
_GENERATORS = (torch.Generator, random.Random, np.random.Generator, np.random.RandomState)


def _is_machinery(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _MACHINERY


def _is_users(namespace: dict[str, Any]) -> bool:
    """The globals of installed libraries lead everywhere, and hold caches rather than a model's state."""
    return not _is_machinery(namespace.get("__name__")) and "-packages/" not in str(namespace.get("__file__"))


def _attributes_of(value: Any) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def _names_in(code: types.CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*map(_names_in, inner))


def _parts_of_function(function: types.FunctionType) -> Iterator[Any]:
    yield vars(function).get("__wrapped__")
    if _is_machinery(function.__globals__.get("__name__")):
        return
    yield from (SavedAttribute(cell, "cell_contents") for cell in function.__closure__ or ())
    if _is_users(function.__globals__):
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        names = sorted(_names_in(function.__code__))
        modules = [function.__globals__.get(name) for name in names]
        imported = [vars(module) for module in modules if type(module) is types.ModuleType]
        for namespace in (function.__globals__, *filter(_is_users, imported)):
            yield from (SavedGlobal(namespace, name) for name in names)


def _parts_of_class(kind: type) -> Iterator[Any]:
    if not _is_users(_attributes_of(sys.modules.get(kind.__module__))) or _is_machinery(kind.__module__):
        return
    yield from kind.__bases__
    for name, value in list(vars(kind).items()):
        if isinstance(value, (types.FunctionType, staticmethod, classmethod, property)):
            yield getattr(value, "__func__", getattr(value, "fget", value))
        elif not name.startswith("__") and not hasattr(type(value), "__get__"):
            yield SavedAttribute(kind, name)


def _parts_of_object(value: Any) -> Iterator[Any]:
    kind, attributes = type(value), _attributes_of(value)
    if issubclass(kind, nn.Module):
        if any(map(nn.parameter.is_lazy, attributes.get("_parameters", {}).values())):
            return  # Its first call changes its class, which cannot be undone.
    elif (
        issubclass(kind, _ONGOING)
        or any(issubclass(type(v), threading.Thread) for v in attributes.values())
        or (_is_machinery(kind.__module__) and not issubclass(kind, _PLAIN_OBJECTS))
    ):
        return
    yield from (attributes, kind)
    for base in kind.__mro__:
        if "__slots__" in vars(base):
            slots = (
                name for name, slot in vars(base).items() if isinstance(slot, types.MemberDescriptorType)
            )
            yield from (SavedAttribute(value, name) for name in slots)


def _parts_of(value: Any) -> Iterator[Any]:
    """What to save of it, and where it leads. A proxy may lie to isinstance, so types decide."""
    kind = type(value)
    if issubclass(kind, torch.Tensor):
        yield from [SavedTensor(value)] if is_plain(value) else []
    elif issubclass(kind, _GENERATORS):
        yield from [] if kind is random.SystemRandom else [SavedRandom(value)]
    elif kind is np.ndarray:
        yield from [SavedArray(value)] if value.size <= _MOST_ITEMS and value.flags.writeable else []
    elif kind is types.FunctionType:
        yield from _parts_of_function(value)
    elif kind is types.MethodType:
        yield from (value.__self__, value.__func__)
    elif kind is functools.partial:
        yield from (value.func, value.args, value.keywords)
    elif issubclass(kind, type):
        yield from _parts_of_class(value)
    else:
        if issubclass(kind, dict):
            yield SavedEntries(value)
        elif issubclass(kind, (list, set, collections.deque)):
            yield SavedItems(value)
        elif issubclass(kind, tuple) and len(value) <= _MOST_ITEMS:
            yield from value
        if kind not in (dict, collections.OrderedDict, list, set, tuple):
            yield from _parts_of_object(value)


class Snapshot:
    """Of two memories of one thing, the first is kept."""

    def __init__(self, saved: Iterable[Saved] = ()) -> None:
        self._saved: dict[Hashable, Saved] = {}
        self._visited: dict[int, Any] = {}
        for entry in saved:
            self._saved.setdefault(entry.key, entry)

    def __iter__(self) -> Iterator[Saved]:
        return iter(self._saved.values())

    def add(self, *roots: Any) -> None:
        """Nearer objects come first, and all the layers of a model count as near."""
        fresh = [root for root in roots if id(root) not in self._visited]
        layers = (layer for root in fresh if isinstance(root, nn.Module) for layer in root.modules())
        queue = collections.deque([*fresh, *layers])
        most = len(self._visited) + _MOST_OBJECTS
        while queue and len(self._visited) < most:
            value = queue.popleft()
            if type(value) in _ATOMS or id(value) in self._visited:
                continue
            self._visited[id(value)] = value
            for part in _parts_of(value):
                if not issubclass(type(part), Saved):
                    queue.append(part)
                elif self._saved.setdefault(part.key, part) is part:
                    if isinstance(part, SavedItems):
                        queue += part.value if len(part.owner) <= _MOST_ITEMS else ()
                    elif isinstance(part, (SavedAttribute, SavedGlobal)):
                        queue.append(part.value)

    def changed(self) -> "Snapshot":
        return Snapshot(entry for entry in self if entry.has_changed())

    def again(self) -> "Snapshot":
        """The same things, as they are now."""
        return Snapshot(entry.again() for entry in self)

    def restore(self) -> None:
        for entry in self:
            if entry.has_changed():
                entry.restore()


def torch_generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]


def snapshot_of(*roots: Any) -> Snapshot:
    """With the global random state."""
    snapshot = Snapshot(map(SavedRandom, [*torch_generators(), random, np.random]))
    snapshot.add(*roots)
    return snapshot
