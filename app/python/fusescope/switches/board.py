"""Turns switches on, and gives them the few places at which they can reach a script."""

import contextlib
import dataclasses
import functools
import importlib
import re
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import fx, nn

from fusescope.adapters import inductor, loaders
from fusescope.adapters.patching import Function
from fusescope.switches.models import ModelFinder


class Script(NamedTuple):
    """What a script was seen to use."""

    device: torch.device
    optimizers: list[Any]
    loaders: list[Any]


def _module_of(name: str) -> types.ModuleType:
    return importlib.import_module("fusescope.switches." + re.sub(r"\W", "_", name))


def obstacle_to(name: str, script: Script) -> str | None:
    reason: str | None = getattr(_module_of(name), "obstacle", lambda _: None)(script)
    return reason


@dataclasses.dataclass
class Switch:
    board: "Switchboard"
    use: str
    # Set once it has changed something: the lines that do the same, between the set-up and the loop.
    code: str | None = None


class Switchboard(contextlib.ExitStack):
    def __init__(
        self, uses: Mapping[str, str], notice: Callable[[str], None], finds_models: bool = True
    ) -> None:
        super().__init__()
        self.notice = notice
        self.torch_compile = torch.compile  # Before any switch replaces it
        # For each graph that is given to Inductor
        self.graph_passes: list[Callable[[fx.GraphModule], None]] = []
        self.inductor_options: Callable[[], dict[str, Any]] = dict
        self.compiler: Function | None = None
        self.graph_wrappers: list[Callable[[fx.GraphModule, list[Any], Function], Function]] = []
        # Before the first call of a module, and before a loader's first batch
        self.on_module: list[Callable[[nn.Module], None]] = []
        self.model_wrappers: list[Callable[[Function], Function]] = []  # From the inside out
        self.on_loader: list[Callable[[Any], None]] = []
        self._seen_loaders: weakref.WeakSet[Any] = weakref.WeakSet()

        self.switches = {name: Switch(self, use) for name, use in uses.items()}
        for name, switch in self.switches.items():
            _module_of(name).turn_on(switch)
        if self.graph_passes or self.compiler or self.inductor_options is not dict:
            self.enter_context(inductor.around_graphs(self._compile_graph))
        if self.on_loader:
            self.enter_context(loaders.before_iterating(self._loader_starts))
        if self.on_module or self.model_wrappers:
            self.enter_context(ModelFinder(self.on_module, self.model_wrappers, finds_models))

    def add_inductor_options(self, switch: Switch, options: dict[str, Any], code: str) -> None:
        earlier = self.inductor_options

        def all_options() -> dict[str, Any]:
            switch.code = switch.code or code
            return earlier() | options

        self.inductor_options = all_options

    def compile_plainly(self, function: Function) -> Function:
        """For code that is no part of the model, and so must not get the model's switches."""
        compiled: Function = self.torch_compile(
            function, backend=functools.partial(inductor.compile_graph, mode="")
        )
        return compiled

    def _compile_graph(self, module: fx.GraphModule, inputs: list[Any], compile_with: Function) -> Function:
        for change in self.graph_passes:
            change(module)
        if self.compiler:
            compiled: Function = self.compiler(module, inputs)
            return compiled
        compiled = compile_with(self.inductor_options())
        for wrap in self.graph_wrappers:
            compiled = wrap(module, inputs, compiled)
        return compiled

    def _loader_starts(self, loader: Any) -> None:
        if loader not in self._seen_loaders:
            self._seen_loaders.add(loader)
            for listener in self.on_loader:
                listener(loader)
