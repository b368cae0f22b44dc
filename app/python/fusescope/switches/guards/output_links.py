"""Lets a script take the gradient of one of a compiled graph's outputs with respect to another."""

import weakref
from collections.abc import Callable
from typing import Any

import torch


class OutputLinks:
    """A compiled graph's outputs are siblings, although the loss may come from the logits.

    These links restore that path. They carry a gradient only when someone looks, and the compiled backward
    gets what it would without them. `rerun` gives the outputs of an eager run.
    """

    def __init__(self, rerun: Callable[[], list[Any]], sources: dict[int, list[int]]) -> None:
        self._rerun, self._sources = rerun, sources
        self._watched: dict[int, tuple[Any, Any]] = {}
        self._carried: dict[tuple[int, int], torch.Tensor] = {}

    def link(self, outputs: list[Any]) -> None:
        for index, sources in self._sources.items():  # Sources come first.
            output = outputs[index] = _Link.apply(
                self, index, outputs[index], *(outputs[own] for own in sources)
            )
            with output.register_hook(lambda _: None) as handle:  # The hooks outlive the tensor.
                self._watched[index] = weakref.ref(output), handle.hooks_dict_ref()

    def backward(self, index: int, gradient: torch.Tensor | None) -> tuple[Any, ...]:
        sources, task = self._sources[index], torch._C._current_graph_task_id()
        if (carried := self._carried.pop((task, index), None)) is not None and gradient is not None:
            gradient = gradient - carried
        watched = (self._watched[own] for own in sources)
        is_seen = not torch.autograd._is_checkpoint_valid() or any(
            hooks or getattr(tensor(), "retains_grad", False) for tensor, hooks in watched
        )
        if gradient is None or not sources or not is_seen:
            return gradient, *[None] * len(sources)
        outputs = self._rerun()
        wanted = [outputs[own] for own in sources]
        parts = torch.autograd.grad(
            outputs[index],
            wanted,
            gradient.to(outputs[index].dtype),
            retain_graph=True,
            create_graph=torch.is_grad_enabled(),
            allow_unused=True,
        )
        for source, part in zip(sources, parts, strict=True):
            if part is not None:
                self._carried[task, source] = self._carried.get((task, source), 0) + part
        return gradient, *parts


class _Link(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, links: OutputLinks, index: int, output: torch.Tensor, *_: Any) -> torch.Tensor:
        ctx.links, ctx.index = links, index
        ctx.set_materialize_grads(False)
        return output.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor | None) -> tuple[Any, ...]:
        return None, None, *ctx.links.backward(ctx.index, gradient)
