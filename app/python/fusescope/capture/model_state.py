"""Learns what a step changes, but for its arguments, and undoes that."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from fusescope.arguments import clone_storage, copy_storage, is_plain
from fusescope.capture.saved import SavedRandom, SavedTensor
from fusescope.capture.snapshot import Snapshot, snapshot_of, torch_generators

# Batch norm writes to these, and its schema does not say so.
_UNDECLARED_WRITES = ("running_mean", "running_var")


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


class _Backups(TorchDispatchMode):
    """Copies a tensor's data before the first write to it. Copying all weights would double the memory."""

    supports_higher_order_operators = True

    def __init__(self, on_operands: Callable[[list[torch.Tensor]], None]) -> None:
        super().__init__()
        self._on_operands = on_operands
        # None for a storage that the step has made itself
        self._storages: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self._others: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = _tensors((args, kwargs))
        self._on_operands(operands)
        for position, argument in enumerate(func._schema.arguments if hasattr(func, "_schema") else ()):
            if (argument.alias_info and argument.alias_info.is_write) or argument.name in _UNDECLARED_WRITES:
                self.add(_tensors(args[position] if position < len(args) else kwargs.get(argument.name)))
        result = func(*args, **kwargs)
        given = {id(tensor.untyped_storage()) for tensor in filter(is_plain, operands)}
        for tensor in filter(is_plain, _tensors(result)):
            if id(tensor.untyped_storage()) not in given and func.__name__.partition(".")[0] != "set_":
                self._storages.setdefault(tensor.untyped_storage(), None)
        return result

    def add(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors:
            if is_plain(tensor) and tensor.untyped_storage() not in self._storages and not tensor.is_meta:
                self._storages[tensor.untyped_storage()] = clone_storage(tensor.untyped_storage())
            elif not is_plain(tensor) and id(tensor) not in self._others:
                self._others[id(tensor)] = tensor, tensor.detach().clone()

    def restore(self) -> None:
        for storage, backup in list(self._storages.items()):
            if backup is not None:
                copy_storage(backup, storage)
        for tensor, backup in self._others.values():
            with torch.inference_mode(tensor.is_inference()), torch.no_grad():
                tensor.copy_(backup)


class ModelState:
    """`undo` takes back what the script's own calls did, so that a replay finds what they found.

    Only things that a call was seen to change are ever put back: other threads may own the rest.
    """

    def __init__(self, undo: Snapshot) -> None:
        self._start = undo
        self._scripts = undo.again()
        self._backups = _Backups(self.add_leaves)
        self._gradients: dict[int, tuple[torch.Tensor, torch.Tensor | None]] = {}
        self._versions = contextlib.ExitStack()
        self._random = Snapshot()
        self.tensors: list[torch.Tensor] = []  # Of the modules that ran

    @contextlib.contextmanager
    def learning(self) -> Iterator[Callable[..., None]]:
        """Watches an eager step. The function that it gives takes the objects that a call starts from."""
        self._start.restore()
        self._random = Snapshot(map(SavedRandom, torch_generators()))
        before = snapshot_of()
        watched: set[int] = set()

        def watch(*roots: Any) -> None:
            with _disable_current_modes():
                before.add(*roots)
                found = (entry.owner for entry in before if isinstance(entry, SavedTensor))
                self._hold([tensor for tensor in found if id(tensor) not in watched])
                watched.update(id(entry.owner) for entry in before)

        def note(module: nn.Module, _: Any) -> None:
            """A function may reach modules that nothing names. A custom kernel may write to buffers."""
            if id(vars(module)) not in watched:
                watch(module)
            self.tensors += [*module.parameters(recurse=False), *module.buffers(recurse=False)]
            with _disable_current_modes():
                self._backups.add(module.buffers(recurse=False))

        try:
            with nn.modules.module.register_module_forward_pre_hook(note), self._backups:
                yield watch
        finally:
            self._start = Snapshot([*self._start, *self._random, *before.changed()])

    def _hold(self, tensors: list[torch.Tensor]) -> None:
        """A backward pass that the script has yet to make checks the versions of its tensors."""
        self.add_leaves(tensors)
        versioned = tuple(tensor for tensor in tensors if not tensor.is_inference())
        self._versions.enter_context(torch.autograd.grad_mode._unsafe_preserve_version_counter(versioned))

    def add_leaves(self, tensors: list[torch.Tensor]) -> None:
        for leaf in tensors:
            if leaf.requires_grad and leaf.is_leaf and id(leaf) not in self._gradients:
                self._gradients[id(leaf)] = leaf, leaf.grad
                leaf.grad = None

    def gradients(self) -> list[torch.Tensor]:
        """Those that the last replay gave."""
        return [leaf.grad for leaf, _ in self._gradients.values() if leaf.grad is not None]

    def drew_random_numbers(self) -> bool:
        """Since the last restore."""
        return any(self._random.changed())

    def restore(self) -> None:
        self._backups.restore()
        self._start.restore()
        for leaf, _ in self._gradients.values():
            leaf.grad = None

    def hand_back(self) -> None:
        """Leaves all as the script had it."""
        self.restore()
        self._scripts.restore()
        for leaf, gradient in self._gradients.values():
            leaf.grad = gradient
        self._versions.close()
        torch.clear_autocast_cache()
