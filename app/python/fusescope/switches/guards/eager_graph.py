"""Replays the kernels of eager code, which takes Dynamo's tracing but no compiler."""

from typing import Any

from torch import fx

from fusescope.switches.guards.cuda_graphs import CudaGraphs
from fusescope.switches.guards.graph import GuardedGraph
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.recording import Replayed


class _EagerGraph(GuardedGraph):
    @staticmethod
    def is_whole_call(node: Any) -> bool:
        return getattr(node, "_forward_cls", None) is Replayed


class EagerGraphs(CudaGraphs):
    def __init__(self, guard: Guard) -> None:
        super().__init__(guard, lambda graph, _: graph.forward)

    def __call__(self, graph: fx.GraphModule, inputs: list[Any]) -> Any:
        return _EagerGraph(graph, inputs, super().__call__, self.guard)
