"""The ways to run a whole step."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from fusescope import availability
from fusescope.adapters import dynamo, nvfuser
from fusescope.capture.replay import Function, Modes, Step
from fusescope.plans.graphs import compile_graph, copy_of, graph_id
from fusescope.providers import all_providers, provider_named

# CUDA graphs are recorded in the second call.
_CALLS_UNTIL_STEADY = 3


def step_providers(device: torch.device, with_slow_ones: bool = False) -> list[str]:
    names = [
        name
        for name, provider in all_providers().items()
        if provider.runs_graphs
        and (with_slow_ones or not provider.mode)
        and (device.type == "cuda" or not provider.needs_gpu)
        and not (provider.compiler == "thunder" and availability.thunder_failure(device))
    ]
    return sorted(names, key=lambda name: bool(provider_named(name).mode))


@dataclass
class SeenGraph:
    module: fx.GraphModule  # As Dynamo made it
    compiled: Function
    calls: int = 0
    arguments: list[Any] = field(default_factory=list)
    modes: Modes = field(default_factory=Modes)


class StepProvider:
    """Its constructor compiles, by making the step. `backend` takes the place of the named compiler."""

    def __init__(
        self, step: Step, name: str, backend: Callable[..., Any] | None = None, keeps_arguments: bool = False
    ) -> None:
        self._step = step
        self._is_eager = name == "eager"
        self._backend = backend or functools.partial(compile_graph, name)
        self._is_watching = False
        self._keeps_arguments = keeps_arguments
        self.graphs: dict[str, SeenGraph] = {}
        self._functions: list[Function] = [call.callee for call in step.calls]
        if not self._is_eager:
            callers = {
                id(callee): torch.compile(dynamo.new_caller(), backend=self._compile)
                for callee in self._functions
            }
            self._functions = [_through(callers[id(callee)], callee) for callee in self._functions]
        with nvfuser.sharing_kernels() if name == "thunder" else contextlib.nullcontext():
            for call in range(_CALLS_UNTIL_STEADY):
                self._is_watching = call == 1
                step.restore()
                self.run()
        self.graphs = {identity: graph for identity, graph in self.graphs.items() if graph.calls}
        if not self._is_eager and not self.graphs:
            raise RuntimeError("Dynamo found no graph to compile")

    def run(self) -> list[Any]:
        with torch.compiler.set_stance("force_eager") if self._is_eager else contextlib.nullcontext():
            return self._step.run(self._functions)

    def _compile(self, module: fx.GraphModule, inputs: list[Any]) -> Function:
        identity, untouched = graph_id(module), copy_of(module)
        compiled = self._backend(module, inputs)
        graph = self.graphs.setdefault(identity, SeenGraph(untouched, compiled))

        def call(*args: Any) -> Any:
            if self._is_watching:
                graph.calls += 1
                graph.modes = Modes()
                if self._keeps_arguments and len(self.graphs) > 1:
                    graph.arguments = [_as_leaf(value) for value in args]
            return compiled(*args)

        return call


def _as_leaf(value: Any) -> Any:
    return value.detach().requires_grad_() if isinstance(value, torch.Tensor) and not value.is_leaf else value


def _through(caller: Function, callee: Any) -> Function:
    return lambda *args, **kwargs: caller(callee, args, kwargs)
