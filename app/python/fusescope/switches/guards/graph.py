"""Makes a compiled graph behave as the eager one does, whatever a script later asks of its backward."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx
from torch.autograd.graph import get_gradient_edge

from fusescope.adapters.graphs import copy_of
from fusescope.switches.guards.guard import Guard, first_line_of
from fusescope.switches.guards.output_links import OutputLinks
from fusescope.switches.guards.rerun import Rerun, generators_of, gradients_of, needs_gradient, written_inputs


def _edges_below(tensor: torch.Tensor) -> set[Any]:
    edges, waiting = set(), [tensor.grad_fn]
    while waiting:
        fresh = {
            edge for edge in getattr(waiting.pop(), "next_functions", ()) if edge[0] and edge not in edges
        }
        edges |= fresh
        waiting += [node for node, _ in fresh]
    return edges


def _edge_of(tensor: torch.Tensor) -> tuple[Any, int]:
    return tuple(get_gradient_edge(tensor))[:2]


def _each_in_its_own_memory(gradients: tuple[Any, ...]) -> tuple[Any, ...]:
    """Inductor gives two weights that are added up one buffer, which clipping would then scale twice."""
    addresses = [
        own.data_ptr() if type(own) is torch.Tensor and not own.is_sparse else 0 for own in gradients
    ]
    last_places = {address: place for place, address in enumerate(addresses)}
    return tuple(
        own.clone() if address and last_places[address] != place else own
        for place, (own, address) in enumerate(zip(gradients, addresses, strict=True))
    )


class GuardedGraph:
    """`like_eager` is for a script that is eager itself. One that compiles has torch's own ways already."""

    COMPILERS_ERROR: type[Exception] = torch._dynamo.exc.TorchDynamoException

    def __init__(
        self,
        graph: fx.GraphModule,
        inputs: list[Any],
        compile_graph: Callable[..., Any],
        guard: Guard,
        like_eager: bool = True,
    ) -> None:
        self.guard, self.eager, self.like_eager = guard, copy_of(graph), like_eager
        self.rerun = Rerun()
        given = [node.meta.get("example_value") for node in graph.graph.find_nodes(op="placeholder")]
        made: list[Any] = [
            getattr(node, "meta", {}).get("example_value") for node in graph.graph.output_node().args[0]
        ]
        below = {
            index: _edges_below(own) for index, own in enumerate(made) if needs_gradient(own) and own.grad_fn
        }
        edges = {index: _edge_of(own) for index, own in enumerate(given) if needs_gradient(own)}
        self.reach = {index: {place for place in edges if edges[place] in below[index]} for index in below}
        self.unreached: dict[tuple[type, frozenset[int]], set[int]] = {}
        sources = {
            index: [other for other in below if _edge_of(made[other]) in below[index]] for index in below
        }
        linked = {own for index in sources if sources[index] for own in (index, *sources[index])}
        self.sources = {index: sources[index] for index in sorted(linked, key=lambda own: len(below[own]))}
        written = written_inputs(graph)
        self.writes_inputs = bool(written)
        self.compiled: Callable[..., Any] = self.eager
        if below and written & edges.keys():  # It could not be run again, should that be needed.
            self.reach = {}
        else:
            with self.keeping_saved_tensors(True):
                self.compiled = compile_graph(graph, inputs)

    @contextlib.contextmanager
    def keeping_saved_tensors(self, is_needed: bool) -> Iterator[None]:
        """By default a compiled backward overwrites them, which rules out retain_graph."""
        with contextlib.ExitStack() as stack:
            if is_needed and self.like_eager:
                stack.enter_context(torch._functorch.config.patch(donated_buffer=False))
                # In later releases, a backward reads the settings as they were when it began.
                context = torch._C._is_key_in_tls("context") and torch._C._get_obj_in_tls("context")
                if isinstance(context, contextvars.Context):
                    patch = torch._functorch.config.patch(donated_buffer=False)
                    context.run(patch.__enter__)
                    stack.callback(context.run, patch.__exit__, None, None, None)
            yield

    def __call__(self, *args: Any) -> Any:
        if self.guard.reason_to_stay_aside:
            return self.eager(*args)
        first_node = torch.autograd._get_sequence_nr()
        outputs = list(self.compiled(*args))
        call = _Call(self, args, outputs, first_node) if self.reach else None
        outputs = self.handed_out(outputs)
        if call and self.like_eager and self.sources and all(outputs[own].grad_fn for own in self.sources):
            OutputLinks(lambda: self.rerun(self._eager_for_links, call.args)[1], self.sources).link(outputs)
        return outputs

    def _eager_for_links(self, *inputs: Any) -> Any:
        generators = generators_of(inputs)
        states = [own.get_state() for own in generators]
        outputs = self.eager(*inputs)
        # Compiled code draws in its own way, so this run cannot have the same masks.
        if not all(own.get_state().equal(state) for own, state in zip(generators, states, strict=True)):
            self.guard.step_aside("the script asks for the gradient of an output that depends on chance")
        return outputs

    @staticmethod
    def is_whole_call(node: Any) -> bool:
        """Whether a node at the graph's outputs does all of its backward."""
        return hasattr(node, "_forward_cls")

    def handed_out(self, outputs: list[Any]) -> list[Any]:
        return outputs

    def refusal_of_backward(self, keeps_graph: bool) -> str | None:  # noqa: ARG002
        return "the script differentiates a gradient" if torch.is_grad_enabled() and self.like_eager else None


class _Call:
    """Takes over the backward of one call, which it runs eagerly where the compiled one would fail."""

    def __init__(
        self, graph: GuardedGraph, args: tuple[Any, ...], outputs: list[Any], first_node: int
    ) -> None:
        self._graph, self.args = graph, args
        # The output behind each of the node's, and whether that is a view of it
        self._slots: dict[int, tuple[int, bool]] = {}
        self._given: frozenset[int] = frozenset()
        node = None
        for index in graph.reach:
            for tensor in (outputs[index], outputs[index]._base):
                own = getattr(tensor, "grad_fn", None)
                if graph.is_whole_call(own) and own._sequence_nr() >= first_node:  # type: ignore[union-attr]
                    node = own
                    self._slots.setdefault(tensor.output_nr, (index, tensor is not outputs[index]))
                    break
        if node is not None:
            node.register_prehook(self._note_given)
            node.apply = self._backward
            # From torch 2.12
            node.apply_boxed = lambda gradients: self._backward(*gradients, boxed=gradients)

    def _note_given(self, gradients: tuple[Any, ...]) -> None:
        self._given = frozenset(slot for slot, own in enumerate(gradients) if own is not None)

    def _backward(self, *gradients: Any, boxed: Any = None) -> tuple[Any, ...]:
        node, graph = torch._C._current_autograd_node(), self._graph
        keeps_graph = torch._C._autograd._get_current_graph_task_keep_graph()
        if not self.args:
            raise RuntimeError(
                "Trying to backward through the graph a second time. Specify retain_graph=True."
            )
        if not (refusal := graph.refusal_of_backward(keeps_graph)):
            try:
                with graph.keeping_saved_tensors(keeps_graph):
                    kind = type(node)
                    results = (
                        kind.apply(node, *gradients) if boxed is None else kind.apply_boxed(node, [*boxed])
                    )
                if graph.like_eager:
                    results = _each_in_its_own_memory(self._without_unreached(node, results))
            except graph.COMPILERS_ERROR as error:
                refusal = f"compiling a backward failed ({first_line_of(error)})"
        if refusal:
            graph.guard.step_aside(refusal)
            results = self._eager_gradients(node, gradients)
        if not keeps_graph:
            self.args = ()
        return results

    def _places(self, node: Any) -> dict[int, int]:
        """For each of the graph's inputs that has a gradient, where that is among the node's results."""
        places = (place for place, is_needed in enumerate(node.needs_input_grad) if is_needed)
        by_edge = dict(zip((edge for edge in node.next_functions if edge[0]), places, strict=True))
        edges = {index: _edge_of(own) for index, own in enumerate(self.args) if needs_gradient(own)}
        return {index: by_edge[edge] for index, edge in edges.items() if edge in by_edge}

    def _without_unreached(self, node: Any, results: Any) -> Any:
        """An unused output's weights get zeros, with which an optimizer would decay them. Eager gives
        None.
        """
        graph = self._graph
        if len(self._given) == len(self._slots) or not self._given <= self._slots.keys():
            return results
        if (key := (type(node), self._given)) not in graph.unreached:
            reached = set().union(*(graph.reach[self._slots[slot][0]] for slot in self._given))
            places = (place for index, place in self._places(node).items() if index not in reached)
            graph.unreached[key] = {own for own in places if results[own] is None or not results[own].any()}
        unreached = graph.unreached[key]
        return (
            tuple(None if place in unreached else own for place, own in enumerate(results))
            if unreached
            else results
        )

    def _eager_gradients(self, node: Any, gradients: tuple[Any, ...]) -> tuple[Any, ...]:
        inputs, outputs = self._graph.rerun(self._graph.eager, self.args)
        ends = [
            outputs[index]._base if is_view else outputs[index] for index, is_view in self._slots.values()
        ]
        seeds = [gradients[slot] if slot in self._given else None for slot in self._slots]
        places = self._places(node)
        found = gradients_of(ends, seeds, inputs, [index in places for index in range(len(inputs))])
        results = [None] * len(node.needs_input_grad)
        for index, place in places.items():
            results[place] = found[index]
        return tuple(results)
