"""Finds the tensors among a function's arguments, and keeps a function from spoiling them."""

import copy
from collections.abc import Iterator
from typing import Any

import torch


def tensors_in(value: Any, path: str, ancestors: tuple[int, ...] = ()) -> Iterator[tuple[str, torch.Tensor]]:
    """Each tensor at any depth of lists, tuples and dicts, with the expression that reaches it."""
    if isinstance(value, torch.Tensor):
        yield path, value
    elif isinstance(value, (list, tuple, dict)) and id(value) not in ancestors:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(item, f"{path}[{key!r}]", (*ancestors, id(value)))


def _bytes_of(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def clone_storage(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """Keeps it pinned: copies to and from the GPU are several times faster so."""
    original = _bytes_of(storage)
    return torch.empty_like(original, pin_memory=original.is_pinned()).copy_(original).untyped_storage()


def copy_storage(source: torch.UntypedStorage, destination: torch.UntypedStorage) -> None:
    if destination.nbytes() != source.nbytes():  # One that NumPy has seen refuses any resize.
        destination.resize_(source.nbytes())
    _bytes_of(destination).copy_(_bytes_of(source))


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether a storage, sizes and strides are all there is to it."""
    is_dense = tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_quantized
    return is_dense and type(tensor) in (torch.Tensor, torch.nn.Parameter)


def _non_leaf_alias(leaf: torch.Tensor) -> torch.Tensor:
    """Autograd forbids updating a leaf in place. Unlike a clone, this keeps the storage and the strides."""
    with torch.enable_grad():
        alias = torch.ops.aten._unsafe_view(leaf, leaf.shape)
    with torch.no_grad():
        return alias.as_strided_(leaf.shape, leaf.stride(), leaf.storage_offset())


def _outline(value: Any, held: list[Any], ancestors: tuple[int, ...] = ()) -> Any:
    """Changes if a container's items, or a tensor's version, layout or gradient, do."""
    held.append(value)  # Keeps its id from being used again.
    if isinstance(value, torch.Tensor):
        if is_plain(value):
            layout = value.untyped_storage()._cdata, value.shape, value.stride(), value.storage_offset()
        elif value.is_inference():
            return object()  # With no version counter and no bytes to compare, a change would go unseen.
        else:
            layout = None
        version = 0 if value.is_inference() else value._version
        grad = _outline(value.grad if value.is_leaf else None, held)
        return id(value), version, value.dtype, value.requires_grad, layout, grad
    if isinstance(value, (list, tuple, dict)) and id(value) not in ancestors:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(key, _outline(item, held, (*ancestors, id(value)))) for key, item in items]
    return id(value)


class FreshArguments:
    """Stand-ins for a call's arguments, with the same values, strides and aliasing."""

    def __init__(self, args: Any, kwargs: dict[str, Any]) -> None:
        self._originals = (tuple(args), kwargs)
        self._storages: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
        # Where the gradients of stand-ins that are not leaves end up.
        self._hidden_leaves: list[torch.Tensor] = []
        self.restore()
        self._held: list[Any] = []
        self._first_outline = _outline((self.args, self.kwargs, self._hidden_leaves), self._held)

    def restore(self) -> None:
        for original, stand_in in self._storages.values():
            copy_storage(original, stand_in)
        self._hidden_leaves = []
        self.args, self.kwargs = self._copy(self._originals, {})

    def changed(self) -> bool:
        """Whether the first stand-ins are no longer as they were made."""
        if self._first_outline != _outline((self.args, self.kwargs, self._hidden_leaves), []):
            return True
        # A custom kernel bumps no version counter.
        return any(
            original.device.type != "meta" and not torch.equal(_bytes_of(original), _bytes_of(stand_in))
            for original, stand_in in self._storages.values()
        )

    def _copy(self, value: Any, made: dict[int, Any]) -> Any:
        if id(value) in made:
            return made[id(value)]
        if isinstance(value, torch.Tensor):
            made[id(value)] = self._copy_tensor(value, made)
        elif isinstance(value, tuple):
            items = [self._copy(item, made) for item in value]
            made[id(value)] = type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
        elif isinstance(value, (list, dict)):
            made[id(value)] = container = copy.copy(value)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                container[key] = self._copy(item, made)
        return made.get(id(value), value)

    def _copy_tensor(self, tensor: torch.Tensor, made: dict[int, Any]) -> torch.Tensor:
        stand_in = self._copy_data(tensor).requires_grad_(tensor.requires_grad)
        if type(tensor) is torch.nn.Parameter:
            stand_in = torch.nn.Parameter(stand_in, tensor.requires_grad)
        if not tensor.is_leaf:
            self._hidden_leaves.append(stand_in)
            stand_in = _non_leaf_alias(stand_in) if is_plain(tensor) else stand_in.clone()
        elif tensor.grad is not None:
            stand_in.grad = self._copy(tensor.grad, made)
        if is_plain(tensor):
            made[id(tensor)] = stand_in  # An attribute may lead back to it.
            vars(stand_in).update(self._copy(vars(tensor), made))  # Dynamo's marks are among them.
            # A guard on its identity would compile for each stand-in, and then fall back to eager.
            if getattr(tensor, "_dynamo_static_input_type", None) == "guarded":
                stand_in._dynamo_static_input_type = "unguarded"
        return stand_in

    def _copy_data(self, tensor: torch.Tensor) -> torch.Tensor:
        if not is_plain(tensor):
            return tensor.detach().clone()
        storage = tensor.untyped_storage()
        if storage._cdata not in self._storages:
            self._storages[storage._cdata] = (storage, clone_storage(storage))
        stand_in = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        stand_in.set_(
            self._storages[storage._cdata][1], tensor.storage_offset(), tensor.shape, tensor.stride()
        )
        torch._C._set_conj(stand_in, tensor.is_conj())
        torch._C._set_neg(stand_in, tensor.is_neg())
        return stand_in
