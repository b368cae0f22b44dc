"""Compiles each of Dynamo's graphs as the switches say, whether the script has asked for that or a
switch has.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from fusescope import native
from fusescope.adapters import dynamo, thunder
from fusescope.adapters.graphs import copy_of
from fusescope.adapters.patching import Function
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.spared_outputs import SparingGraph

CompileGraph = Callable[[fx.GraphModule, list[Any]], Function]


class GraphCompiler:
    def __init__(self, spool: Spool) -> None:
        self.passes: list[Callable[[fx.GraphModule], None]] = []
        self.inductor_options: Json = {}
        self.on_inductor: list[Callable[[], None]] = []
        # Given a graph and the provider that it would have, each may name another.
        self.choosers: list[Callable[[fx.GraphModule, str], str | None]] = []
        # By provider. They get the graph, its inputs, the guard of `compile` if the script is eager itself,
        # and Inductor's options.
        self.providers: dict[str, Callable[[fx.GraphModule, list[Any], Guard | None, Json], Function]] = {}
        # Gets each graph, and the function that compiles it.
        self.around_graphs: Callable[[fx.GraphModule, Function], Function] | None = None
        self.has_chosen = False  # Whether any graph has come far enough to get a provider
        self._spool = spool

    @property
    def changes_anything(self) -> bool:
        return bool(self.passes or self.inductor_options or self.choosers)

    def _provider_of(self, graph: fx.GraphModule, provider: str) -> str:
        self.has_chosen = True
        for choose in self.choosers:
            provider = choose(graph, provider) or provider
        for change in self.passes:
            change(graph)
        return provider

    def _compile(
        self, provider: str, options: Json, guard: Guard | None, graph: fx.GraphModule, inputs: list[Any]
    ) -> Any:
        """`guard` is given for a script that is eager itself."""
        compile_graph = functools.partial(self._compile_under, provider, options, guard, graph, inputs)
        return self.around_graphs(graph, compile_graph) if self.around_graphs else compile_graph()

    def _compile_under(
        self, provider: str, options: Json, guard: Guard | None, graph: fx.GraphModule, inputs: list[Any]
    ) -> Any:
        from torch._inductor.compile_fx import compile_fx

        if provider.startswith("inductor"):
            options = options | self.inductor_options
            for listener in self.on_inductor:
                listener()
        if provider in self.providers:
            return self.providers[provider](graph, inputs, guard, options)
        if provider == "eager":
            return graph.forward
        compile_graph = functools.partial(compile_fx, config_patches=options)
        return SparingGraph(graph, inputs, compile_graph, guard) if guard else compile_graph(graph, inputs)

    def compile_for_eager_script(
        self, guard: Guard, provider: str, graph: fx.GraphModule, inputs: list[Any]
    ) -> Any:
        return self._compile(self._provider_of(graph, provider), {}, guard, graph, inputs)

    def compile_as_asked(self, graph: fx.GraphModule, inputs: list[Any], asked: dynamo.Backend) -> Any:
        if thunder.is_running_inductors_piece():  # Given back to Thunder, it would go round for ever.
            return asked.compile_graph(graph, inputs)
        is_thunder = thunder.is_backend(asked.function)
        own = (
            "inductor"
            if asked.function is None
            else "thunder"
            if is_thunder
            else "eager"
            if asked.name == "eager"
            else None
        )
        # Another back end is the script's own business, and so are its own CUDA graphs.
        if own is None or "triton.cudagraphs" in asked.options:
            for change in self.passes if own else ():
                change(graph)
            return asked.compile_graph(graph, inputs)
        untouched = copy_of(graph)
        provider = self._provider_of(graph, own)
        if provider == own == "thunder":
            return asked.compile_graph(graph, inputs)
        try:
            return self._compile(provider, asked.options, None, graph, inputs)
        except torch._dynamo.exc.RestartAnalysis:
            raise
        except Exception as error:
            reason = native.summary_of(error)[:200]
            self._spool.notice(
                f"The plan steps aside for a graph, since compiling failed ({reason}).",
                "failed",
            )
            return asked.compile_graph(untouched, inputs)
