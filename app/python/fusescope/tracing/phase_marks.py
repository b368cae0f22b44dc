"""Notes when the script loads, calls its model, differentiates and steps. It is too cheap to slow a step."""

import contextlib
import functools
import os
import time
import types
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import nn

from fusescope.adapters import dynamo, dynamo_events, loaders, optimizers, profiling
from fusescope.tracing.scopes import Label, Scope, label

_FORWARD, _BACKWARD, _OPTIMIZER = (label("phase", name) for name in ("forward", "backward", "optimizer"))
_COMPILED_CALL = label("phase", "compiled call")
COMPILE = label("phase", "compile")


class PhaseMarks(contextlib.ExitStack):
    """Wraps what torch.compile returns from the start, but marks nothing until `start`."""

    def __init__(self, on_call: Callable[[Hashable], None], compiles: dynamo_events.CompileEvents) -> None:
        super().__init__()
        self.scopes: list[Scope] = []
        self.optimizers: dict[int, Any] = {}
        self.loader: Any = None  # The last iterator that was asked for a batch
        # Hears the phase, the arguments and the result of each call that is marked.
        self.on_result: Callable[[str, tuple[Any, ...], Any], None] | None = None
        self._on_call = torch.compiler.disable(on_call)
        self._compiles = compiles
        self._is_on = False
        self._is_inside = True  # Of a scope, within which no other is marked
        self._optimizer_began_ns: list[int] = []
        self.callback(self.stop)
        self.enter_context(dynamo.replacing_compile(self._watched_compile(torch.compile)))
        self.enter_context(optimizers.around_steps(self._optimizer_begins, self._optimizer_ends))

    def start(self) -> None:
        self._is_on, self._is_inside = True, False
        os.register_at_fork(after_in_child=self.stop)
        self.enter_context(dynamo_events.module_calls_through(self._marked(nn.Module.__call__, _FORWARD, id)))
        self.enter_context(profiling.graph_replays_through(lambda run: self._marked(run, _FORWARD, id)))
        self.enter_context(optimizers.zero_grad_through(lambda run: self._marked(run, _OPTIMIZER)))
        self.enter_context(profiling.backward_through(lambda run: self._marked(run, _BACKWARD)))
        self.enter_context(loaders.batches_through(self._marked_loading))

    def stop(self) -> None:
        self._is_on, self._is_inside = False, True

    def _marked(
        self, function: Callable[..., Any], mark: Label, callee_of: Callable[[Any], Hashable] | None = None
    ) -> Callable[..., Any]:
        is_compiling = torch.compiler.is_compiling

        @functools.wraps(function)
        def marked(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or self._is_inside:
                return function(*args, **kwargs)
            if callee_of:
                self._on_call(callee_of(args[0] if args else None))
            self._is_inside = True
            start_ns = time.time_ns()
            try:
                result = function(*args, **kwargs)
                if self.on_result:
                    self.on_result(mark[1], args, result)
                return result
            finally:
                self.scopes.append((mark, start_ns, time.time_ns()))
                self._is_inside = not self._is_on

        return dynamo.uncompiled(marked)

    def _marked_loading(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Transforms are often modules, and must not count as the model."""
        by_workers = {
            has_workers: self._marked(
                function, label("phase", "input", "" if has_workers else "SingleProcess")
            )
            for has_workers in (False, True)
        }

        @functools.wraps(function)
        def load(loader: Any) -> Any:
            self.loader = loader
            return by_workers[loaders.workers_of(loader) > 0](loader)

        return dynamo.uncompiled(load)

    def _watched_compile(self, compile_: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile_)
        def watched(model: Any = None, **options: Any) -> Any:
            if model is None:
                return functools.partial(watched, **options)
            compiled = compile_(model, **options)
            if compiled is model or torch.compiler.is_compiling():
                return compiled
            if isinstance(compiled, types.FunctionType):
                return self._marked_compiled(compiled, model)
            if isinstance(compiled, nn.Module):
                compiled.forward = self._marked_compiled(compiled.forward, model)
            return compiled

        return watched

    def _marked_compiled(self, compiled: Callable[..., Any], original: Any) -> Callable[..., Any]:
        is_compiling = torch.compiler.is_compiling
        wrapper = self._compiles.note_wrapper(original)

        @dynamo.uncompiled
        def bracketed(*args: Any, **kwargs: Any) -> Any:
            start_ns = time.time_ns()
            try:
                return compiled(*args, **kwargs)
            finally:
                self.scopes.append((_COMPILED_CALL, start_ns, time.time_ns()))

        outermost = self._marked(bracketed, _FORWARD, lambda _: id(compiled))

        @functools.wraps(compiled)
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return compiled(*args, **kwargs)
            wrapper.was_called = True
            return (outermost if self._is_on else compiled)(*args, **kwargs)

        call.__dict__.pop("_torchdynamo_inline", None)
        return dynamo.uncompiled(call)

    def _optimizer_begins(self, optimizer: Any) -> None:
        self.optimizers[id(optimizer)] = optimizer
        self._optimizer_began_ns.append(time.time_ns())

    def _optimizer_ends(self) -> None:
        if self._optimizer_began_ns:
            start_ns = self._optimizer_began_ns.pop()
            if self._is_on:
                self.scopes.append((_OPTIMIZER, start_ns, time.time_ns()))
