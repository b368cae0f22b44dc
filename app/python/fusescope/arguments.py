"""Finds the tensors among a function's arguments, and keeps a function from spoiling them."""

import copy
from collections.abc import Iterator
from typing import Any

import torch

from fusescope.regions.tensors import dtype_name


def tensors_in(value: Any, path: str, ancestors: tuple[int, ...] = ()) -> Iterator[tuple[str, torch.Tensor]]:
    """Each tensor at any depth of lists, tuples and dicts, with the expression that reaches it."""
    if isinstance(value, torch.Tensor):
        yield path, value
    elif isinstance(value, (list, tuple, dict)) and id(value) not in ancestors:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(item, f"{path}[{key!r}]", (*ancestors, id(value)))


def _bytes_of(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _outline(value: Any, ancestors: tuple[int, ...] = ()) -> Any:
    """Changes if a container's items, or a tensor's version, layout or gradient, do."""
    if isinstance(value, torch.Tensor):
        version = 0 if value.is_inference() else value._version
        return id(value), version, dtype_name(value.dtype), value.shape, value.is_leaf and value.grad is None
    if isinstance(value, (list, tuple, dict)) and id(value) not in ancestors:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(key, _outline(item, (*ancestors, id(value)))) for key, item in items]
    return id(value)


class FreshArguments:
    """Stand-ins for a call's arguments, with the same values, strides and aliasing."""

    def __init__(self, args: Any, kwargs: dict[str, Any]) -> None:
        self._originals = (tuple(args), kwargs)
        self._storages: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
        self.restore()

    def restore(self) -> None:
        for original, stand_in in self._storages.values():
            stand_in.resize_(original.nbytes())
            _bytes_of(stand_in).copy_(_bytes_of(original))
        self.args, self.kwargs = self._copy(self._originals, {})

    def are_changed_by(self, fn: Any) -> bool:
        """Calls `fn` once. A custom kernel bumps no version counter, so the bytes are compared too."""
        held = list(tensors_in((self.args, self.kwargs), ""))  # Keeps their ids from being used again.
        before = _outline((self.args, self.kwargs))
        fn(*self.args, **self.kwargs)
        changed = before != _outline((self.args, self.kwargs))
        del held
        return changed or any(
            original.device.type != "meta" and not torch.equal(_bytes_of(original), _bytes_of(stand_in))
            for original, stand_in in self._storages.values()
        )

    def _copy(self, value: Any, made: dict[int, Any]) -> Any:
        if id(value) in made:
            return made[id(value)]
        if isinstance(value, torch.Tensor):
            made[id(value)] = self._copy_tensor(value)
        elif isinstance(value, tuple):
            items = [self._copy(item, made) for item in value]
            made[id(value)] = type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
        elif isinstance(value, (list, dict)):
            made[id(value)] = container = copy.copy(value)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                container[key] = self._copy(item, made)
        return made.get(id(value), value)

    def _copy_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
        if not is_plain or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
            return tensor.detach().clone().requires_grad_(tensor.requires_grad)
        storage = tensor.untyped_storage()
        if storage._cdata not in self._storages:
            self._storages[storage._cdata] = (storage, _bytes_of(storage).clone().untyped_storage())
        stand_in = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        stand_in.set_(
            self._storages[storage._cdata][1], tensor.storage_offset(), tensor.shape, tensor.stride()
        )
        stand_in.requires_grad_(tensor.requires_grad)
        # Autograd forbids updating a leaf in place.
        return stand_in if tensor.is_leaf else stand_in.clone()
