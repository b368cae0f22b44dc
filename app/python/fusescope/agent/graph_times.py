"""Times each of a step's graphs, forward and backward, in a few of the script's own steps."""

import time
from typing import Any

import torch
from torch import fx

from fusescope.adapters.patching import Function
from fusescope.native import Json
from fusescope.regions.graphs import graph_family, graph_id, graph_text

_STEPS = 8  # The fewest that give a median an interval


def _now_ns() -> int:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter_ns()


class GraphTimes:
    """Until `start`, the graphs run as they would without it."""

    def __init__(self, compiler: Any) -> None:
        self.is_timing = False
        self._graphs: dict[str, Json] = {}
        self._step_ns: dict[str, list[int]] = {}
        self._steps = 0
        compiler.around_graphs = self._timed

    def _timed(self, graph: fx.GraphModule, compile_graph: Function) -> Function:
        identity = graph_id(graph)
        described = {"family": graph_family(graph), "description": graph_text(graph)}
        self._graphs.setdefault(
            identity, {"kind": "graph", "subject": identity, "samples_ns": [], **described}
        )
        compiled = compile_graph()

        def call(*args: Any) -> Any:
            if not self.is_timing:
                return compiled(*args)
            first_node, began_ns = torch.autograd._get_sequence_nr(), _now_ns()
            outputs = compiled(*args)
            times_ns = self._step_ns.setdefault(identity, [])
            times_ns.append(_now_ns() - began_ns)
            self._time_backward(outputs, first_node, times_ns, len(times_ns) - 1)
            return outputs

        return call

    @staticmethod
    def _time_backward(outputs: Any, first_node: int, times_ns: list[int], call: int) -> None:
        """Autograd runs the nodes of one call together, the last made first."""
        nodes, waiting = {}, [own.grad_fn for own in outputs if torch.is_tensor(own)]
        while waiting:
            node = waiting.pop()
            if (
                node is not None
                and first_node <= node._sequence_nr() < 2**63
                and node._sequence_nr() not in nodes
            ):
                nodes[node._sequence_nr()] = node
                waiting += [own for own, _ in node.next_functions]
        began_ns: list[int] = []

        def end(*_: Any) -> None:
            times_ns[call] += _now_ns() - began_ns[0]

        for number in {
            own.grad_fn._sequence_nr() for own in outputs if getattr(own, "grad_fn", None)
        } & nodes.keys():
            nodes[number].register_prehook(lambda _: None if began_ns else began_ns.append(_now_ns()))
        if nodes:
            nodes[min(nodes)].register_hook(end)

    def start(self) -> None:
        self.is_timing = len(self._graphs) > 1  # With one graph, the step's own time tells.

    def step_ends(self) -> None:
        for identity, times_ns in self._step_ns.items():
            self._graphs[identity]["calls"] = len(times_ns)
            self._graphs[identity]["samples_ns"].append(sum(times_ns) / len(times_ns))
        self._step_ns = {}
        self._steps += 1
        self.is_timing = self._steps < _STEPS

    def trials(self) -> list[Json]:
        return [graph for graph in self._graphs.values() if graph["samples_ns"]]
