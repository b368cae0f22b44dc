"""Turns a script's calls of loaders, modules, backward, optimizers and savers into events."""

import contextlib
import functools
import os
import sys
import time
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
from torch import nn

from fusescope.adapters import dynamo, loaders, modules, optimizers, profiling, savers
from fusescope.adapters.lines import line_of_caller
from fusescope.adapters.patching import Function, replacing
from fusescope.native import Json
from fusescope.watch.events import Call, Compiled, Listener, Phase
from fusescope.watch.steps import StepEnd, Steps


def in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


class Watch:
    """Its hooks are there only while someone listens, and those on calls only while someone wants them."""

    @staticmethod
    @functools.cache
    def of_this_process() -> "Watch":
        return Watch()

    def __init__(self) -> None:
        self.steps = self._new_steps()
        self.compiled: list[Compiled] = []
        # Set while a listener has Dynamo trace a model, which must not swallow what the script has compiled.
        self.keeps_compiled_apart = False
        self._pid = os.getpid()
        self._listeners: list[Listener] = []
        self._call_listeners: list[Listener] = []
        self.is_inside: bool | None = False
        self._hooks, self._call_hooks, self._phase_hooks = (contextlib.ExitStack() for _ in range(3))
        self._module_hook = self._told_of_modules()
        self._begin = dynamo.never_compiled(self._call_begins)
        self._end = dynamo.never_compiled(self._call_ends)

    def _new_steps(self) -> Steps:
        return Steps(self._step_ends, self._notice, self._round_ends, self._step_restarts)

    def add(self, listener: Listener) -> None:
        self._set_listeners([*self._listeners, listener])

    def remove(self, listener: Listener) -> None:
        self._set_listeners([own for own in self._listeners if own is not listener])

    def _set_listeners(self, listeners: list[Listener]) -> None:
        if listeners and not self._listeners:
            self.steps, self.compiled = self._new_steps(), []
            self._pid = os.getpid()
            self._hook_steps(self._hooks.enter_context)
        elif not listeners:
            self._hooks.close()
        had_call_hooks, had_phase_hooks = bool(self._call_listeners), self._wants_phases()
        self._listeners, self._call_listeners = listeners, [own for own in listeners if own.hears_calls]
        if self._call_listeners and not had_call_hooks:
            self._hook_calls(self._call_hooks.enter_context)
        elif not self._call_listeners:
            self._call_hooks.close()
        if not self._wants_phases():
            self._phase_hooks.close()
        elif not had_phase_hooks:
            self._hook_phases(self._phase_hooks.enter_context)

    def _wants_phases(self) -> bool:
        return not all(own.hears_only_models for own in self._call_listeners)

    def _hook_steps(self, enter: Callable[[Any], Any]) -> None:
        enter(optimizers.after_creation(self._optimizer_made))
        enter(optimizers.around_steps(self._optimizer_begins, self._optimizer_ends))
        enter(optimizers.around_scaled_steps(self._scaled_step))
        enter(loaders.around_iterating(self._iterator_of))

    def _hook_calls(self, enter: Callable[[Any], Any]) -> None:
        modules.route_calls(self._module_hook)
        self._call_hooks.callback(modules.route_calls, modules.call_module)
        enter(dynamo.replacing_compile(self._watched_compile(torch.compile)))
        enter(profiling.graph_replays_through(lambda run: self._told(run, Phase.FORWARD)))
        enter(savers.around_saving(self._save))

    def _hook_phases(self, enter: Callable[[Any], Any]) -> None:
        enter(profiling.backward_through(lambda run: self._told(run, Phase.BACKWARD)))
        enter(optimizers.zero_grad_through(lambda run: self._told(run, Phase.OPTIMIZER)))
        enter(loaders.batches_through(lambda run: self._told(run, Phase.INPUT)))

    @contextlib.contextmanager
    def as_torch_will_stay(self) -> Iterator[None]:
        """Around anything in which Dynamo may look at a module's call."""
        is_lifted = nn.Module.__call__ is self._module_hook and all(
            own.is_brief for own in self._call_listeners
        )
        if is_lifted:
            modules.route_calls(modules.call_module)
        try:
            yield
        finally:
            if is_lifted and self._call_listeners:
                modules.route_calls(self._module_hook)

    def looking_inside(self) -> replacing:
        """Tells of the calls within the present one too. They end no round."""
        return replacing(self, "is_inside", None)

    def _told(self, function: Function, phase: Phase) -> Function:
        is_compiling = torch.compiler.is_compiling

        @functools.wraps(function)
        def told(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or self.is_inside:
                return function(*args, **kwargs)
            return self.call(Call(phase, args[0], functools.partial(function, args[0]), args[1:], kwargs))

        return dynamo.uncompiled(told)

    def _told_of_modules(self) -> Function:
        @dynamo.uncompiled
        def told(module: nn.Module, args: tuple[Any, ...], kwargs: Json) -> Any:
            run = functools.partial(modules.call_module, module)
            return self.call(Call(Phase.FORWARD, module, run, args, kwargs))

        return dynamo.uncompiled(modules.outermost_call_through(told, self))

    @dynamo.uncompiled
    def call(self, call: Call) -> Any:
        """Makes the call, and tells of it."""
        was_inside = self.is_inside
        listeners = self._begin(call)
        self.is_inside = True
        call.start_ns = time.time_ns()
        try:
            call.result = call.function(*call.args, **call.kwargs)
        except Exception as error:
            call.error = error
            raise
        finally:
            call.end_ns = time.time_ns()
            self.is_inside = was_inside
            self._end(call, listeners)
            call.error = None  # A cycle through its frames would keep their tensors.
        return call.result

    def _call_begins(self, call: Call) -> list[Listener]:
        """Data loader workers and other forks are no part of the step."""
        if os.getpid() != self._pid or torch.utils.data.get_worker_info() is not None or in_backward():
            return []
        if call.phase is Phase.FORWARD and self.is_inside is not None:
            self.model_begins(id(call.subject))
        listeners = self._call_listeners
        for listener in listeners:
            listener.call_begins(call)
        return listeners

    def _call_ends(self, call: Call, listeners: list[Listener]) -> None:
        for listener in listeners:
            listener.call_ends(call)

    def model_begins(self, model: Hashable) -> None:
        self.steps.call_begins(model, all(own.has_seen_work() for own in self._call_listeners))

    def _watched_compile(self, real_compile: Function) -> Function:
        @functools.wraps(real_compile)
        def compile_(model: Any = None, **options: Any) -> Any:
            if model is None:
                return functools.partial(compile_, **options)
            for listener in self._call_listeners:
                if (other := listener.instead_of_compiling(model, options, sys._getframe(1))) is not None:
                    return other
            with self.as_torch_will_stay():
                compiled = real_compile(model, **options)
            # The script may have kept this function.
            if compiled is model or not self._call_listeners or torch.compiler.is_compiling():
                return compiled
            if isinstance(compiled, nn.Module):
                compiled.forward = self.watched(compiled.forward, model)
            return self.watched(compiled, model) if isinstance(compiled, types.FunctionType) else compiled

        return compile_

    def watched(self, function: Function, original: Any) -> Function:
        """What the script is to have in place of a function that a compiler has made of `original`."""
        code = getattr(original.forward if isinstance(original, nn.Module) else original, "__code__", None)
        # Thunder gives code of its own making to torch.compile, with the script's lines still on the stack.
        is_generated = code is not None and not os.path.exists(code.co_filename)
        compiled = Compiled(function, None if is_generated else next(iter(line_of_caller()), None), code)
        self.compiled.append(compiled)
        is_compiling = torch.compiler.is_compiling

        @dynamo.uncompiled
        def timed(*args: Any, **kwargs: Any) -> Any:
            start_ns = time.time_ns()
            try:
                return compiled.function(*args, **kwargs)
            finally:
                for listener in self._call_listeners:
                    listener.compiled_call_ran(start_ns, time.time_ns())

        @torch.compiler.disable
        def apart(*args: Any, **kwargs: Any) -> Any:
            with replacing(self, "keeps_compiled_apart", False):
                return compiled.function(*args, **kwargs)

        @dynamo.uncompiled
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return (apart if self.keeps_compiled_apart else function)(*args, **kwargs)
            compiled.was_called = True
            if self.is_inside:
                return (apart if self.keeps_compiled_apart else timed)(*args, **kwargs)
            return self.call(Call(Phase.FORWARD, stand_in, timed, args, kwargs))

        stand_in = dynamo.new_stand_in(function, call)
        vars(stand_in)["fusescope_compiled"] = compiled
        self._call_hooks.callback(lambda: dynamo.redirect(stand_in, compiled.function))
        return stand_in

    def _optimizer_made(self, optimizer: Any) -> None:
        self.steps.awaits_optimizer = True
        for listener in self._listeners:
            listener.optimizer_made(optimizer)

    def _optimizer_begins(self, optimizer: Any) -> None:
        for listener in self._listeners:
            listener.optimizer_begins(optimizer)

    def _optimizer_ends(self, optimizer: Any) -> None:
        for listener in self._listeners:
            listener.optimizer_ends(optimizer)
        self.steps.optimizer_stepped(optimizer)

    def _scaled_step(self, step: Function, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        with self.steps.scaling(optimizer), contextlib.ExitStack() as stack:
            for listener in self._listeners:
                stack.enter_context(listener.around_scaled_step(optimizer))
            return step(scaler, optimizer, *args, **kwargs)

    def _save(self, write: Function, *args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as stack:
            for listener in self._call_listeners if os.getpid() == self._pid else ():
                stack.enter_context(listener.around_saving())
            return write(*args, **kwargs)

    def _iterator_of(self, make_iterator: Function, loader: Any) -> Any:
        make = functools.partial(make_iterator, loader)
        for listener in self._listeners:
            make = functools.partial(listener.iterator_of, loader, make)
        return make()

    def _round_ends(self) -> None:
        for listener in self._listeners:
            listener.round_ends()

    def _step_ends(self, step: StepEnd) -> None:
        for listener in self._listeners if os.getpid() == self._pid else ():
            listener.step_ends(step)

    def _step_restarts(self) -> None:
        for listener in self._listeners:
            listener.step_restarts()

    def _notice(self, message: str) -> None:
        for listener in self._listeners:
            listener.notice(message)


def compiled_behind(subject: Any) -> Compiled | None:
    found: Json = getattr(subject, "__dict__", {})
    return found.get("fusescope_compiled")
