"""Lets a script differentiate a backward again, as a gradient penalty does. No compiler can."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge
from torch.utils._pytree import tree_leaves

from fusescope.adapters import thunder
from fusescope.adapters.tensors import device_of


class _Circumstances:
    """What a graph's results depend on beside its inputs."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._gpus = [device] if device.type == "cuda" else []
        self._cpu_chance = torch.get_rng_state()
        self._gpu_chance = [torch.cuda.get_rng_state(gpu) for gpu in self._gpus]
        self._autocast = torch.get_autocast_dtype(device.type), torch.is_autocast_enabled(device.type)

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        with torch.random.fork_rng(self._gpus), torch.autocast(self._device.type, *self._autocast):
            torch.set_rng_state(self._cpu_chance)
            for state in self._gpu_chance:
                torch.cuda.set_rng_state(state, self._device)
            yield


def _needs_gradient(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad


def _eager_gradients(
    eager: Callable[..., Any],
    args: Sequence[Any],
    circumstances: _Circumstances,
    places: dict[int, tuple[int, bool]],
    edges: Sequence[tuple[Any, int]],
    output_gradients: Sequence[torch.Tensor | None],
) -> dict[int, torch.Tensor | None]:
    """By position among the compiled node's edges."""
    # Buffers have been updated once already. And one input may come from another, so each gets its own node.
    copies = [value.clone() if isinstance(value, torch.Tensor) else value for value in args]
    wanted = {}
    for original, copy in zip(args, copies, strict=True):
        if _needs_gradient(original):
            own = get_gradient_edge(original)
            wanted[edges.index((own.node, own.output_nr))] = get_gradient_edge(copy)
    with circumstances.again():
        results = tree_leaves(eager(*copies))
    pairs = [
        (results[index]._base if is_view else results[index], output_gradients[number])
        for number, (index, is_view) in places.items()
        if output_gradients[number] is not None
    ]
    outputs, seeds = zip(*pairs, strict=True)
    gradients = torch.autograd.grad(outputs, [*wanted.values()], seeds, create_graph=True, allow_unused=True)
    return dict(zip(wanted, gradients, strict=True))


def _backward_behind(node: Any) -> Any:
    """For the node of a compiled graph's outputs, the node that gives its inputs' gradients."""
    return (
        node if hasattr(getattr(node, "_forward_cls", None), "compiled_bw") else thunder.backward_behind(node)
    )


def twice_differentiable(
    compiled: Callable[..., Any], eager: Callable[..., Any], on_use: Callable[[], None]
) -> Callable[..., Any]:
    """Under create_graph=True, the graph runs again eagerly, and those gradients replace the others."""

    def call(*args: Any) -> Any:
        if not torch.is_grad_enabled() or not any(map(_needs_gradient, args)):
            return compiled(*args)
        circumstances = _Circumstances(device_of(args))
        earlier = {value.grad_fn for value in args if _needs_gradient(value)}
        results = compiled(*args)
        node = None
        places: dict[int, tuple[int, bool]] = {}
        for index, result in enumerate(tree_leaves(results)):
            # Outputs that are views of one tensor are made again from it, outside the node.
            for tensor in (result, result._base) if _needs_gradient(result) else ():
                if tensor is not None and _backward_behind(tensor.grad_fn) and tensor.grad_fn not in earlier:
                    node = tensor.grad_fn
                    places.setdefault(tensor.output_nr, (index, tensor is not result))
                    break
        if node is None:
            return results
        backward = _backward_behind(node)
        redo = functools.partial(
            _eager_gradients, eager, args, circumstances, places, backward.next_functions
        )
        waiting: list[Sequence[Any]] = []

        def keep(output_gradients: Sequence[Any]) -> tuple[Any, ...] | None:
            if not torch.is_grad_enabled():
                return None
            waiting.append(output_gradients)
            # torch 2.16 fails to restride one that needs a gradient itself.
            return tuple(None if own is None else own.detach() for own in output_gradients)

        def replace(gradients: Sequence[Any], _: Sequence[Any]) -> tuple[Any, ...] | None:
            if not waiting:
                return None
            on_use()
            eagers = redo(waiting.pop())
            return tuple(None if own is None else eagers.get(place) for place, own in enumerate(gradients))

        node.register_prehook(keep)
        backward.register_hook(replace)
        return results

    return call
