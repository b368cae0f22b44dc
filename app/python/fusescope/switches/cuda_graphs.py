"""Replays compiled graphs as CUDA graphs."""

import sys
from typing import Any

from torch import fx

from fusescope.adapters.patching import Function
from fusescope.native import Json
from fusescope.switches.board import Script, Switch
from fusescope.switches.guards import compiling

PROVIDER = "inductor:reduce-overhead"
_FOR_EAGER_SCRIPT = 'Compiler(Guard("compile"), CudaGraphs({guard})).compile(model)'
_FOR_COMPILED_SCRIPT = (
    "backend = CudaGraphs({guard}, like_eager=False)  # Give torch.compile backend=backend."
)


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    trees = sys.modules.get("torch._inductor.cudagraph_trees")
    if trees and trees.get_manager(script.device.index, create_if_none_exists=False):
        return "the script has them already"
    return None


def provide_replays(switch: Switch, provider: str, more_options: Json) -> None:
    from fusescope.switches.guards import cuda_graphs

    backend = cuda_graphs.CudaGraphs(switch.guard)

    def compile_graph(graph: fx.GraphModule, inputs: list[Any], like_eager: bool, options: Json) -> Function:
        backend.like_eager, backend.options = like_eager, options | more_options
        compiled = backend(graph, inputs)
        if backend.graphs and like_eager:
            switch.has_changed(_FOR_EAGER_SCRIPT, compiling, cuda_graphs)
        elif backend.graphs:
            switch.has_changed(_FOR_COMPILED_SCRIPT, cuda_graphs)
        return compiled

    switch.board.graphs.providers[provider] = compile_graph


def turn_on(switch: Switch) -> None:
    provide_replays(switch, PROVIDER, {})
    switch.board.graphs.choosers.append(lambda _, provider: PROVIDER if provider == "inductor" else None)
