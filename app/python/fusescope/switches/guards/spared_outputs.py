"""Spares a compiled backward the gradient of a large output that the script does not differentiate."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from fusescope.adapters.graphs import copy_of
from fusescope.switches.guards.graph import GuardedGraph
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.rerun import generators_of, gradients_of


class SparingGraph(GuardedGraph):
    """Where a graph gives a loss and its logits, torch fills a gradient for the logits with zeros.

    So they are detached. If a gradient does come for them, the whole graph is compiled after all, and that
    call is made again with its random numbers.
    """

    LARGE_BYTES = 1 << 26

    def __init__(
        self, graph: fx.GraphModule, inputs: list[Any], compile_graph: Callable[..., Any], guard: Guard
    ) -> None:
        self.spared: list[int] = []
        self._compile_graph = compile_graph
        self._whole: Callable[..., Any] | None = None
        self._call = threading.local()
        super().__init__(graph, inputs, self._compile_sparing, guard)

    def _compile_sparing(self, graph: fx.GraphModule, inputs: list[Any]) -> Any:
        end = graph.graph.output_node()
        outputs = list(end.args[0])
        made = {index: outputs[index].meta["example_value"] for index in self.sources}
        sources = {own for index in made if made[index].ndim == 0 for own in self.sources[index]}
        sizes = {index: made[index].numel() * made[index].element_size() for index in sorted(sources)}
        if not self.writes_inputs and not any(
            isinstance(own, torch.SymInt) for own in [*inputs, *sizes.values()]
        ):
            self.spared = [index for index in sizes if made[index].ndim and sizes[index] >= self.LARGE_BYTES]
        if self.spared:
            with graph.graph.inserting_before(end):
                for index in self.spared:
                    outputs[index] = graph.graph.call_method("detach", (outputs[index],))
            end.args = (tuple(outputs),)
            graph.recompile()
        return self._compile_graph(graph, inputs)

    def __call__(self, *args: Any) -> Any:
        if self._whole:
            return self._whole(*args)
        if self.spared:
            self._call.inputs = [(own, own.get_state()) for own in generators_of(args)], *args
        try:
            return super().__call__(*args)
        finally:
            self._call.inputs = None

    def handed_out(self, outputs: list[Any]) -> list[Any]:
        if self.spared:
            attached = _Attached.apply(self, [outputs[own] for own in self.spared], *self._call.inputs)
            for index, output in zip(self.spared, attached, strict=True):
                outputs[index] = output
        return outputs

    def run_whole(self, chance: list[Any], args: tuple[Any, ...]) -> tuple[list[Any], list[Any]]:
        def run(*inputs: Any) -> Any:
            if self._whole is None:
                self._whole = GuardedGraph(copy_of(self.eager), list(args), self._compile_graph, self.guard)
            for generator, state in chance:
                generator.set_state(state)
            return self._whole(*inputs)

        return self.rerun(run, args)


class _Attached(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: SparingGraph, outputs: list[Any], chance: list[Any], *args: Any) -> Any:
        ctx.graph, ctx.chance = graph, chance
        ctx.others = [None if torch.is_tensor(own) else own for own in args]
        ctx.save_for_backward(*(own if torch.is_tensor(own) else None for own in args))
        ctx.set_materialize_grads(False)
        return tuple(own.detach() for own in outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        if all(own is None for own in gradients):
            return (None,) * len(ctx.needs_input_grad)
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        inputs, outputs = ctx.graph.run_whole(
            ctx.chance, tuple(other if own is None else own for own, other in pairs)
        )
        ends = [outputs[index] for index in ctx.graph.spared]
        return None, None, None, *gradients_of(ends, gradients, inputs, ctx.needs_input_grad[3:])
