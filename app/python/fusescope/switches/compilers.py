"""Chooses a compiler for each graph, and for single regions within a graph that runs eagerly or under
Thunder.

Its use is the provider of the graphs that the plan does not name, or "on" to leave those as they are.
"""

from typing import Any

from torch import fx

from fusescope.adapters import inductor, thunder
from fusescope.adapters.imports import when_imported
from fusescope.adapters.patching import Function
from fusescope.native import Json
from fusescope.regions.capture.fx_source import fx_backend
from fusescope.regions.capture.session import Session
from fusescope.regions.graphs import graph_family, graph_id, graph_text
from fusescope.switches import compile as compile_switch
from fusescope.switches import cuda_graphs
from fusescope.switches.board import Switch
from fusescope.switches.guards.graph import GuardedGraph
from fusescope.switches.guards.guard import Guard
from fusescope.switches.region_swaps import SwappedGraph, ThunderSwaps
from fusescope.switches.thunder import can_run_thunder, provide_thunder

_CODE = "# The plan's choices of compilers have no code. Give torch.compile backend=fusescope.backend(PLAN)."


def _entry_for(entries: dict[str, Json], graph: fx.GraphModule) -> Json | None:
    """The very one, or else the most valuable that differs only in its sizes."""
    family = graph_family(graph)
    kin = (entry for entry in entries.values() if entry.get("family") == family)
    return entries.get(graph_id(graph)) or max(kin, key=lambda entry: entry["gain_us"], default=None)


def _move_regions(switch: Switch) -> None:
    regions = switch.board.plan["regions"]
    uses = {key: entry["use"] for key, entry in regions.items()}
    hosts = {entry["default"] for entry in regions.values() if entry["default"] != entry["use"]}
    session = Session(switch.board.spool, is_recorded=False)

    def with_swaps(graph: fx.GraphModule, inputs: list[Any], guard: Guard | None, _: Json) -> Function:
        backend = fx_backend(
            session, "eager", None, lambda *args: SwappedGraph(*args, providers=uses).entry()
        )
        return GuardedGraph(graph, inputs, backend, switch.guard, like_eager=guard is not None)

    def swap_thunders() -> None:
        switch.board.enter_context(thunder.replacing_fusion_calls(ThunderSwaps(session, uses).call))

    if "eager" in hosts:
        switch.board.graphs.providers["eager"] = with_swaps
    if "nvfuser" in hosts:
        switch.board.callback(when_imported(thunder.FUSIONS_MODULE, swap_thunders))


def turn_on(switch: Switch) -> None:
    board, entries = switch.board, switch.board.plan["graphs"]
    provide_thunder(switch)
    _move_regions(switch)
    for provider in {
        switch.use,
        *(entry["use"] for entry in entries.values()),
    } - board.graphs.providers.keys():
        if mode := provider.partition(":")[2]:  # Both modes replay CUDA graphs.
            cuda_graphs.provide_replays(switch, provider, inductor.mode_options(mode))

    def choose(graph: fx.GraphModule, own: str) -> str | None:
        entry = _entry_for(entries, graph)
        if entry is None and entries and switch.use == "on":
            board.spool.notice(
                f"The plan does not know graph {graph_id(graph)} ({graph_text(graph)}). "
                "Such graphs keep their default.",
                topic="unknown graph",
            )
        provider = entry["use"] if entry else own if switch.use == "on" else switch.use
        return provider if provider != "thunder" or can_run_thunder(switch, graph) else None

    board.graphs.choosers.insert(0, choose)
    switch.fix_code(_CODE)
    moves_graphs = switch.use != "on" or any(entry["use"] != "eager" for entry in entries.values())
    if "compile" not in board.switches and (moves_graphs or "eager" in board.graphs.providers):
        compile_switch.compile_models(switch, "eager")
