"""Thunder and nvFuser in the place of Inductor."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import fx

from fusescope import availability
from fusescope.adapters.patching import Function
from fusescope.adapters.tensors import device_of
from fusescope.native import Json
from fusescope.regions.graphs import key_for_thunder
from fusescope.switches.board import Script, Switch
from fusescope.switches.guards import compiling, thunder_graph
from fusescope.switches.guards.guard import Guard


def obstacle(script: Script) -> str | None:
    # Their trial would show any other fault.
    is_there = script.device.type == "cuda" and availability.is_thunder_installed()
    return None if is_there else availability.thunder_failure(script.device)


def provide_thunder(switch: Switch) -> None:
    from fusescope.adapters import thunder

    compiled: dict[Hashable, Function] = {}

    def compile_graph(graph: fx.GraphModule, inputs: list[Any], guard: Guard | None, _: Json) -> Function:
        like_eager = guard is not None
        switch.has_changed(
            'Compiler(Guard("compile"), functools.partial(ThunderGraph, guard={guard})).compile(model)'
            if like_eager
            else "backend = lambda *own: ThunderGraph(*own, {guard}, False)  # Give it to torch.compile.",
            compiling,
            thunder_graph,
        )
        key = key_for_thunder(graph, inputs), like_eager
        if key not in compiled:
            with thunder.trying_equal_ops_once():
                compiled[key] = thunder_graph.ThunderGraph(graph, inputs, switch.guard, like_eager)
        return compiled[key]

    switch.board.graphs.providers["thunder"] = compile_graph


def can_run_thunder(switch: Switch, graph: fx.GraphModule) -> bool:
    values = [node.meta.get("example_value") for node in graph.graph.nodes]
    if failure := availability.thunder_failure(device_of(filter(torch.is_tensor, values))):
        switch.guard.say(f"does without Thunder: {failure}")
    return failure is None


def turn_on(switch: Switch) -> None:
    provide_thunder(switch)
    switch.board.graphs.choosers.append(
        lambda graph, _: "thunder" if can_run_thunder(switch, graph) else None
    )
