"""Replays an eager model's own kernels as CUDA graphs."""

from typing import Any

from torch import fx

from fusescope.adapters.patching import Function
from fusescope.switches import cuda_graphs
from fusescope.switches.board import Switch
from fusescope.switches.compile import compile_models
from fusescope.switches.guards import compiling

_PROVIDER = "eager graphs"
_CODE = "graphs = EagerGraphs({guard})\nCompiler(graphs.guard, graphs).compile(model)"

obstacle = cuda_graphs.obstacle


def turn_on(switch: Switch) -> None:
    if switch.board.switches.keys() & {"compile", "compilers"}:
        return
    from fusescope.switches.guards import eager_graph

    backend = eager_graph.EagerGraphs(switch.guard)

    def compile_graph(graph: fx.GraphModule, inputs: list[Any], *_: Any) -> Function:
        function = backend(graph, inputs)
        if backend.graphs:
            switch.has_changed(_CODE, compiling, eager_graph)
        return function

    switch.board.graphs.providers[_PROVIDER] = compile_graph
    compile_models(switch, _PROVIDER)
