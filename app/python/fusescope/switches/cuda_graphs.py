"""Replays compiled graphs as CUDA graphs."""

import functools
import sys
from typing import Any

from torch import fx

from fusescope.adapters.patching import Function
from fusescope.native import Json
from fusescope.switches.board import Script, Switch
from fusescope.switches.guards import compiling
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.spared_outputs import SparingGraph

PROVIDER = "inductor:reduce-overhead"
_FOR_EAGER_SCRIPT = """guard = Guard("compile")
backend = functools.partial(SparingGraph, compile_graph=CudaGraphs({guard}), guard=guard)
Compiler(guard, backend).compile(model)"""
_FOR_COMPILED_SCRIPT = "backend = CudaGraphs({guard})  # Give torch.compile backend=backend."


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    trees = sys.modules.get("torch._inductor.cudagraph_trees")
    if trees and trees.get_manager(script.device.index, create_if_none_exists=False):
        return "the script has them already"
    return None


def provide_replays(switch: Switch, provider: str, more_options: Json) -> None:
    from torch._inductor import compile_fx

    from fusescope.switches.guards import cuda_graphs

    backend = cuda_graphs.CudaGraphs(switch.guard)

    def compile_graph(
        graph: fx.GraphModule, inputs: list[Any], guard: Guard | None, options: Json
    ) -> Function:
        patches = {name: own for name, own in (options | more_options).items() if name != "triton.cudagraphs"}
        backend.compile_graph = functools.partial(compile_fx.compile_fx, config_patches=patches)
        if guard:
            guard.when_aside.append(backend.free_memory)
        compiled = SparingGraph(graph, inputs, backend, guard) if guard else backend(graph, inputs)
        if backend.graphs and guard:
            switch.has_changed(_FOR_EAGER_SCRIPT, compiling, cuda_graphs)
        elif backend.graphs:
            switch.has_changed(_FOR_COMPILED_SCRIPT, cuda_graphs)
        return compiled

    switch.board.graphs.providers[provider] = compile_graph


def turn_on(switch: Switch) -> None:
    provide_replays(switch, PROVIDER, {})
    switch.board.graphs.choosers.append(lambda _, provider: PROVIDER if provider == "inductor" else None)
