"""The ways to run a whole step."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from fusescope import availability
from fusescope.capture.replay import Function, Step, new_caller


def default_providers(device: torch.device) -> list[str]:
    return ["eager", "inductor", *([] if availability.thunder_failure(device) else ["thunder"])]


def _backend(name: str) -> Callable[..., Any]:
    if name == "thunder":
        from thunder.dynamo import ThunderCompiler

        compiler: Callable[..., Any] = ThunderCompiler()
        return compiler
    return functools.partial(torch._TorchCompileInductorWrapper(None, None, None))


class StepProvider:
    """Its constructor compiles, by making the step once."""

    def __init__(self, step: Step, name: str) -> None:
        self._step = step
        self._is_eager = name == "eager"
        self._graphs = 0
        self._functions: list[Function] = [call.callee for call in step.calls]
        if not self._is_eager:
            self._backend = _backend(name)
            callers = {
                id(callee): torch.compile(new_caller(), backend=self._compile) for callee in self._functions
            }
            self._functions = [_through(callers[id(callee)], callee) for callee in self._functions]
        step.restore()
        self.run()
        if not self._is_eager and self._graphs == 0:
            raise RuntimeError("Dynamo found no graph to compile")

    def run(self) -> None:
        with torch.compiler.set_stance("force_eager") if self._is_eager else contextlib.nullcontext():
            self._step.run(self._functions)

    def _compile(self, module: torch.fx.GraphModule, inputs: list[Any]) -> Any:
        self._graphs += 1
        return self._backend(module, inputs)


def _through(caller: Function, callee: Any) -> Function:
    return lambda *args, **kwargs: caller(callee, args, kwargs)
