"""Patches the places where a script enters a model: torch.compile, nn.Module, Thunder and nvFuser."""

import contextlib
import functools
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from fusescope.adapters import dynamo, modules, nvfuser, thunder
from fusescope.adapters.modules import call_module
from fusescope.capture.imports import when_imported
from fusescope.capture.nvfuser_source import NvfuserSource
from fusescope.capture.router import Router
from fusescope.capture.session import Session, in_backward
from fusescope.capture.whole_step import time_whole_step
from fusescope.native import Json
from fusescope.plans.planned import PlannedCompiler


def kind_of(callee: Any) -> object:
    return getattr(callee, "__code__", type(callee))


def _is_compiled(callee: Any) -> bool:
    return dynamo.has_compiled(callee) or thunder.has_compiled(callee)


def _holds_compiled(callee: Any) -> bool:
    return (
        isinstance(callee, nn.Module)
        and not _is_compiled(callee)
        and any(map(_is_compiled, callee.modules()))
    )


def _obstacle_to_tracing(callee: Any) -> str | None:
    if modules.is_under_transform():
        return "it is called under one of torch.func's transforms, or forward-mode AD"
    if isinstance(callee, nn.DataParallel) and len(callee.device_ids) > 1:
        return "its replicas run in threads. For regions, show the script one GPU with CUDA_VISIBLE_DEVICES=0"
    return None


class Hooks(contextlib.ExitStack):
    """Captures into `session` until it is closed. With `planned`, it compiles by that plan instead."""

    def __init__(self, session: Session, planned: PlannedCompiler | None = None) -> None:
        super().__init__()
        self._session = session
        self._capture = self.enter_context(Router(session))
        self._router = planned or self._capture
        self._nvfuser = NvfuserSource(session)
        self._turn = threading.RLock()  # Capture follows one call at a time.
        self._inside = False
        self._in_container = False
        self._routing = False
        self._inside_thunder = False
        self._callers: dict[object, Callable[..., Any]] = {}
        self._refused: set[object] = set()  # Kinds of callee that Dynamo cannot trace
        self._met_in_routing: set[int] = set()  # Ids of functions that the script has compiled
        # The hooks that cost time in every call
        self._entries = self.enter_context(contextlib.ExitStack())
        self._sees_entries = True
        self._entries.callback(setattr, self, "_sees_entries", False)

        session.epilogue = functools.partial(
            time_whole_step, session, self.close, self._capture.thunder_graphs, planned
        )
        self._is_capturing = planned is None
        self._entries.enter_context(session.steps.watch_optimizers())
        self._module_calls = self._entries.enter_context(modules.ModuleCalls(self._module_hook()))
        self._entries.enter_context(dynamo.replacing_compile(self._compile_hook()))
        if self._is_capturing:
            self.callback(when_imported(nvfuser.PACKAGE, self._patch_nvfuser))
            self.enter_context(dynamo.compiling_every_size())
            self.enter_context(dynamo.keeping_saved_tensors())
        if session.source != "nvfuser":
            self.enter_context(dynamo.replacing_backends(self._for_inductor, self._for_other_backend))
            self._entries.callback(when_imported(thunder.PACKAGE, self._patch_thunder))

    def call_outermost(self, callee: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Calls `function` on behalf of `callee`, through Dynamo if the script has not compiled it."""
        is_captured = self._session.active or (self._session.mark and self._in_container)
        if self._inside or not is_captured or not self._sees_entries or in_backward():
            return function(*args, **kwargs)
        if not self._turn.acquire(blocking=False):
            self._leave_out("it runs beside another thread's model", callee)
            return function(*args, **kwargs)
        try:
            return self._capture_call(callee, function, args, kwargs)
        finally:
            self._turn.release()

    def _leave_out(self, reason: str, callee: Any) -> None:
        name = getattr(callee, "__name__", type(callee).__name__)
        self._session.problem("not captured", f"{name} runs as it is, without regions: {reason}.", once=True)

    def _capture_call(self, callee: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not self._in_container:
            self._session.enter(id(callee))
            if (
                not self._is_capturing
                or _obstacle_to_tracing(callee)
                or self._session.seems_without_regions()
            ):
                self._session.count(["model"])  # Steps end only once they had work.
            if not self._sees_entries:  # The step that has just ended was the last.
                return function(*args, **kwargs)
            self._session.modules.enter(callee)
        if reason := _obstacle_to_tracing(callee):
            self._leave_out(reason, callee)
            with self._model_running():
                return function(*args, **kwargs)
        if isinstance(callee, nn.parallel.DistributedDataParallel):
            # Its own code only sets up the reduction of gradients.
            return self._noted(callee, functools.partial(self._call_container, function), args, kwargs)
        if _holds_compiled(callee):
            # Tracing the whole would swallow the compiled parts, and call them eager.
            message = f"{type(callee).__name__} holds compiled modules, so only its children are captured."
            self._session.problem("not captured", message, "info", once=True)
            return self._noted(callee, functools.partial(self._call_container, function), args, kwargs)
        return self._noted(callee, functools.partial(self._call_model, callee, function), args, kwargs)

    def _noted(self, callee: Any, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        replay = self._session.replay
        is_alone = self._session.rank is None
        if replay is None or not is_alone or self._in_container or self._session.source == "nvfuser":
            return call(*args, **kwargs)
        return replay.note_call(callee, call, args, kwargs)

    def _call_container(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(self, "_in_container", True):
            return function(*args, **kwargs)

    def _call_model(self, callee: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self._model_running():
            if self._session.source == "nvfuser" or _is_compiled(callee):
                return function(*args, **kwargs)
            return self._route(callee, "eager", args, kwargs)

    @contextlib.contextmanager
    def _model_running(self) -> Iterator[None]:
        with mock.patch.object(self, "_inside", True), self._module_calls.lifted():
            yield

    def _through_dynamo(self, callee: Any, incumbent: str) -> Callable[..., Any]:
        kind = kind_of(callee)
        if kind not in self._callers:
            dynamo.prepare_this_thread()
            backend = functools.partial(self._router.compile, incumbent=incumbent)
            self._callers[kind] = torch._dynamo.optimize(backend)(dynamo.new_caller())
        return lambda *args, **kwargs: self._callers[kind](callee, args, kwargs)

    def _route(self, callee: Any, incumbent: str, args: Any, kwargs: Any) -> Any:
        kind = kind_of(callee)
        if kind in self._refused:
            return callee(*args, **kwargs)
        unsplit = dynamo.without_ddp_split() if self._is_capturing else contextlib.nullcontext()
        try:
            with mock.patch.object(self, "_routing", True), unsplit:
                return self._through_dynamo(callee, incumbent)(*args, **kwargs)
        except torch._dynamo.exc.TorchDynamoException as error:
            self._refused.add(kind)
            refusal = error
        result = callee(*args, **kwargs)  # If the fault is the script's own, it is raised here.
        self._session.problem_from(
            refusal, "not captured", f"Dynamo cannot trace {kind!r}, which is left out"
        )
        return result

    def _until_closed(
        self, hook: Callable[..., Any], like: Callable[..., Any], for_good: Callable[[], Callable[..., Any]]
    ) -> Callable[..., Any]:
        """The script keeps the function that it is given, so the hook has to come out of that."""
        forwarder = dynamo.new_stand_in(like, hook)
        self._entries.callback(lambda: dynamo.redirect(forwarder, for_good()))
        return forwarder

    def _compiled_for_good(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        return compiled

    def _jitted_for_good(self, jitted: Callable[..., Any], original: Any) -> Callable[..., Any]:  # noqa: ARG002
        return jitted

    def _module_hook(self) -> Callable[..., Any]:
        def call(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return call_module(module, *args, **kwargs)
            return self.call_outermost(module, functools.partial(call_module, module), args, kwargs)

        return call

    def _compile_hook(self) -> Callable[..., Any]:
        real_compile = torch.compile

        @functools.wraps(real_compile)
        def compile_(model: Any = None, **options: Any) -> Any:
            if not self._sees_entries:  # The script has kept this function.
                return real_compile(model, **options)
            if model is None:
                return functools.partial(compile_, **options)
            is_thunders = thunder.hands_over_to_inductor(sys._getframe(1))
            if is_thunders and self._is_capturing and self._session.source != "nvfuser":
                self._capture.thunder.note_work_for_inductor()
                return self._until_closed(model, model, lambda: real_compile(model, **options))
            with self._model_running():
                compiled = real_compile(model, **options)
            return self._counted(compiled) if isinstance(compiled, types.FunctionType) else compiled

        return compile_

    def _counted(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        @torch.compiler.disable
        def call_untraced(*args: Any, **kwargs: Any) -> Any:
            if self._routing:
                self._met_in_routing.add(id(compiled))
            with mock.patch.object(self, "_routing", False):
                return self.call_outermost(compiled, compiled, args, kwargs)

        def call(*args: Any, **kwargs: Any) -> Any:
            # The script's own compiled code may inline it. Our routing may not, or it would count as eager.
            if torch.compiler.is_compiling() and not self._routing:
                return compiled(*args, **kwargs)
            return call_untraced(*args, **kwargs)

        return self._until_closed(call, compiled, lambda: self._compiled_for_good(compiled))

    def _for_inductor(self, module: Any, inputs: Any, default: Any, options: Json) -> Any:
        return self._router.compile(module, inputs, "inductor", inductor_options=options, default=default)

    def _for_other_backend(self, module: Any, inputs: Any, default: Any, backend: Any, name: str) -> Any:
        if thunder.is_backend(backend):
            return self._router.compile(module, inputs, "nvfuser", thunder_compiler=backend, default=default)
        return self._router.compile(module, inputs, "eager" if "eager" in name else None, default=default)

    def _patch_thunder(self) -> None:
        self._entries.enter_context(thunder.replacing_jit(self._jitted))
        if self._is_capturing:
            self.callback(when_imported(thunder.FUSIONS_MODULE, self._patch_fusions))

    def _jitted(self, original: Any, jitted: Any) -> Any:
        if not self._sees_entries or (isinstance(original, torch.fx.GraphModule) and self._inside):
            return jitted
        if not isinstance(jitted, nn.Module):
            return self._counted(self._thunder_or_fx(jitted, original))
        self.enter_context(
            thunder.wrapping_forward(jitted, lambda forward: self._thunder_or_fx(forward, original))
        )
        return jitted

    def _thunder_or_fx(self, jitted: Callable[..., Any], original: Any) -> Callable[..., Any]:
        @torch.compiler.disable
        def call(*args: Any, **kwargs: Any) -> Any:
            weights = list(original.parameters()) if isinstance(original, nn.Module) else []
            if self._router.takes_thunder([*tree_leaves((args, kwargs)), *weights]):
                return self._session.traced(jitted, original)(*args, **kwargs)
            return self._route(original, "nvfuser" if torch.cuda.is_available() else "eager", args, kwargs)

        return self._until_closed(call, jitted, lambda: self._jitted_for_good(jitted, original))

    def _patch_fusions(self) -> None:
        def call(wrapper: Any, args: Any, run: Callable[[], Any]) -> Any:
            with mock.patch.object(self, "_inside_thunder", True), self._model_running():
                return self._capture.thunder.call(wrapper, args, run)

        self.enter_context(thunder.keeping_source_lines())
        self.enter_context(thunder.replacing_fusion_calls(call))

    def _patch_nvfuser(self) -> None:
        def execute(fusion: Any, inputs: Any, options: Json, run: Callable[[], Any]) -> Any:
            if self._inside_thunder or self._session.source in ("thunder", "fx") or not self._session.active:
                return run()
            is_outermost = not self._inside
            with self._model_running():
                return self._nvfuser.execute(fusion, list(inputs), options, run, is_outermost)

        self.enter_context(nvfuser.replacing_execution(execute))
