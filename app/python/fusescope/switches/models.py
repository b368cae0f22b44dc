"""Finds a script's models during its first steps, and then takes its hook away."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from fusescope.adapters import dynamo, modules
from fusescope.adapters.patching import Function
from fusescope.capture.steps import StepEnd, Steps
from fusescope.tracing.module_names import live_modules

_STEPS_TO_WATCH = 2


class ModelFinder(contextlib.ExitStack):
    """A model is a module with parameters that the script calls itself, and has not compiled.

    `listeners` hear of all modules, also of those that only compiled code calls. `wrappers` go around models.
    """

    def __init__(
        self,
        listeners: Sequence[Callable[[nn.Module], None]],
        wrappers: Sequence[Callable[[Function], Function]],
        finds_models: bool,
    ) -> None:
        super().__init__()
        self._listeners, self._wrappers = listeners, wrappers
        self._pid = os.getpid()
        self._called: set[int] = set()
        self._is_inside = False
        self._steps = Steps(self._step_ended)
        self.enter_context(dynamo.before_tracing(self._tracing_begins))
        self._hooks = self.enter_context(contextlib.ExitStack())
        if finds_models:
            self._hooks.enter_context(self._steps.watch_optimizers())
            self._calls = self._hooks.enter_context(
                modules.ModuleCalls(self._hook_around(nn.Module.__call__))
            )

    def _hook_around(self, call_module: Function) -> Function:
        def call(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            is_model = os.getpid() == self._pid and next(module.parameters(), None) is not None
            if self._is_inside or not is_model:
                return call_module(module, *args, **kwargs)
            self._steps.call_begins(id(module))
            if id(module) not in self._called:
                self._called.add(id(module))
                self._prepare(module)
            self._is_inside = True
            try:
                with self._calls.lifted():
                    return call_module(module, *args, **kwargs)
            finally:
                self._is_inside = False

        return dynamo.uncompiled(call)

    def _tell_of(self, found: Sequence[nn.Module]) -> None:
        for listener in self._listeners:
            for module in found:
                listener(module)

    def _prepare(self, model: nn.Module) -> None:
        self._tell_of(list(model.modules()))
        if self._wrappers and not any(map(dynamo.has_compiled, model.modules())):
            call = modules.inner_call(model)
            for wrap in self._wrappers:
                call = wrap(call)
            modules.set_compiled_call(model, call)

    def _tracing_begins(self) -> None:
        """The script has compiled a function, and Dynamo must see torch as it will stay."""
        if not self._called:
            self._hooks.close()
            if self._listeners:
                with torch.no_grad():
                    self._tell_of(live_modules())

    def _step_ended(self, step: StepEnd) -> None:
        if step.number >= _STEPS_TO_WATCH:
            self._hooks.close()
