"""Remembers one mutable thing, and puts it back in place."""

import collections
import contextlib
import operator
import random
from typing import Any

import numpy as np
import torch

_MISSING = object()
# Counters and positions. The data of larger tensors is copied only when something writes to it.
_MOST_VALUES = 16


class Saved:
    def __init__(self, owner: Any, name: str = "") -> None:
        self.owner, self.name = owner, name
        self.value = self.read()

    @property
    def key(self) -> tuple[object, int, str]:
        return type(self), id(self.owner), self.name

    def again(self) -> "Saved":
        return type(self)(self.owner, self.name)

    def read(self) -> Any:
        raise NotImplementedError

    def has_changed(self) -> bool:
        return self.read() is not self.value

    def restore(self) -> None:
        raise NotImplementedError


class SavedAttribute(Saved):
    """Of a class, a Python module, a closure's cell or an object with slots."""

    def read(self) -> Any:
        try:
            return getattr(self.owner, self.name)
        except (AttributeError, ValueError):
            return _MISSING

    def restore(self) -> None:
        base: Any = type if isinstance(self.owner, type) else object
        if self.value is not _MISSING:
            base.__setattr__(self.owner, self.name, self.value)
        elif self.has_changed():
            base.__delattr__(self.owner, self.name)


class SavedGlobal(Saved):
    def read(self) -> Any:
        return self.owner.get(self.name, _MISSING)

    def restore(self) -> None:
        if self.value is _MISSING:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = self.value


class SavedItems(Saved):
    """Of a list, set or deque."""

    def read(self) -> list[Any]:
        return list(self.owner)

    def has_changed(self) -> bool:
        now = self.read()
        return len(now) != len(self.value) or not all(map(operator.is_, now, self.value))

    def restore(self) -> None:
        self.owner.clear()
        (self.owner.update if isinstance(self.owner, set) else self.owner.extend)(self.value)


class SavedEntries(SavedItems):
    """Of a dict, past any methods of a subclass, which may forbid changes or count them."""

    @property
    def _base(self) -> Any:
        return collections.OrderedDict if isinstance(self.owner, collections.OrderedDict) else dict

    def read(self) -> list[Any]:
        return [part for entry in list(self._base.items(self.owner)) for part in entry]

    def restore(self) -> None:
        keys = self.value[::2]
        if self.read()[::2] != keys:
            self._base.clear(self.owner)
        for key, value in zip(keys, self.value[1::2], strict=True):
            self._base.__setitem__(self.owner, key, value)


class SavedArray(Saved):
    def read(self) -> Any:
        return self.owner.copy()

    def has_changed(self) -> bool:
        return bool(self.owner.tobytes() != self.value.tobytes())

    def restore(self) -> None:
        self.owner[...] = self.value


def _place(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


class SavedTensor(Saved):
    """Where its data lies, whether it is frozen, and its values if they are few."""

    def read(self) -> tuple[torch.Tensor, bool, torch.Tensor | None]:
        tensor = self.owner
        is_readable = tensor.is_cpu or (tensor.is_cuda and not torch.cuda.is_current_stream_capturing())
        is_small = tensor.numel() <= _MOST_VALUES and not tensor.requires_grad and is_readable
        data = tensor.data
        return data, tensor.requires_grad, data.clone() if is_small else None

    def has_changed(self) -> bool:
        data, requires_grad, values = self.value
        if _place(self.owner) != _place(data) or self.owner.requires_grad != requires_grad:
            return True
        with contextlib.suppress(NotImplementedError):  # Some dtypes have no comparison.
            return values is not None and not torch.equal(data, values)
        return False

    def restore(self) -> None:
        data, requires_grad, values = self.value
        with torch.inference_mode(data.is_inference()):
            if _place(self.owner) != _place(data):
                self.owner.data = data
            if self.owner.is_leaf:
                self.owner.requires_grad = requires_grad
            if values is not None and 0 not in data.stride():
                data.copy_(values)


class SavedRandom(Saved):
    """Of a generator of torch, NumPy or Python, or of a module that stands for one."""

    def read(self) -> Any:
        if isinstance(self.owner, np.random.Generator):
            return self.owner.bit_generator.state
        return self.owner.getstate() if self._is_pythons else self.owner.get_state()

    @property
    def _is_pythons(self) -> bool:
        return self.owner is random or isinstance(self.owner, random.Random)

    def has_changed(self) -> bool:
        if isinstance(self.owner, torch.Generator):
            return not torch.equal(self.read(), self.value)
        return True  # Putting it back costs less than comparing.

    def restore(self) -> None:
        if isinstance(self.owner, np.random.Generator):
            self.owner.bit_generator.state = self.value
        else:
            (self.owner.setstate if self._is_pythons else self.owner.set_state)(self.value)
