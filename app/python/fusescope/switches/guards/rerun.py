"""Makes a graph's call once more, for a backward that the first call cannot serve."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import fx


def needs_gradient(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad


def generators_of(args: Sequence[Any]) -> list[torch.Generator]:
    gpus = {own.get_device() for own in args if torch.is_tensor(own) and own.is_cuda}
    return [torch.default_generator, *(torch.cuda.default_generators[own] for own in gpus)]


def written_inputs(graph: fx.GraphModule) -> set[int]:
    given = (node.meta.get("example_value") for node in graph.graph.find_nodes(op="placeholder"))
    return {
        index
        for index, own in enumerate(given)
        if torch.is_tensor(own) and (own.is_inference() or own._version)
    }


def gradients_of(
    outputs: Sequence[Any], seeds: Sequence[Any], inputs: Sequence[Any], needs: Sequence[bool]
) -> list[Any]:
    """One for each input. An output whose seed is None is left out."""
    pairs = [pair for pair in zip(outputs, seeds, strict=True) if pair[1] is not None]
    if not pairs:
        return [None] * len(needs)
    found = iter(
        torch.autograd.grad(
            [end for end, _ in pairs],
            [own for own, need in zip(inputs, needs, strict=True) if need],
            [seed for _, seed in pairs],
            create_graph=torch.is_grad_enabled(),
            allow_unused=True,
        )
    )
    return [next(found) if need else None for need in needs]


class Rerun:
    """It takes autocast as it is when the graph is compiled."""

    def __init__(self) -> None:
        self._casts = {
            kind: torch.get_autocast_dtype(kind)
            for kind in ("cpu", "cuda")
            if torch.is_autocast_enabled(kind)
        }

    def __call__(
        self, function: Callable[..., Any], args: Sequence[Any], chance: Iterable[tuple[Any, Any]] = ()
    ) -> tuple[list[Any], list[Any]]:
        """Its inputs and outputs. `chance` has generators and their states. No buffer is updated twice."""
        gpus = {own.device for own in args if torch.is_tensor(own) and own.is_cuda}
        with torch.enable_grad(), torch.random.fork_rng(gpus), contextlib.ExitStack() as casts:
            for kind in ("cpu", "cuda") if gpus else ("cpu",):
                casts.enter_context(torch.autocast(kind, self._casts.get(kind), kind in self._casts))
            inputs = [
                own.view_as(own) if needs_gradient(own) else own.clone() if torch.is_tensor(own) else own
                for own in args
            ]
            for generator, state in chance:
                generator.set_state(state)
            return inputs, list(function(*inputs))
