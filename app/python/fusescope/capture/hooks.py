"""Patches the places where a script enters a model: torch.compile, nn.Module, Thunder and nvFuser."""

import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._dynamo  # It notes the real nn.Module.__call__ on import, so it must come before the patch.
from torch import nn
from torch.utils._pytree import tree_leaves

from fusescope import native
from fusescope.adapters import dynamo
from fusescope.capture.imports import when_imported
from fusescope.capture.nvfuser_source import NvfuserSource
from fusescope.capture.replay import new_caller
from fusescope.capture.router import Router
from fusescope.capture.session import Session, in_backward
from fusescope.capture.thunder_lines import keep_source_lines
from fusescope.capture.whole_step import time_whole_step
from fusescope.plans.planned import PlannedCompiler

_COMPILE = torch.compile
_MODULE_CALL = nn.Module.__call__
# Past its recompile limit Dynamo runs code eagerly, unseen. Regions have fixed sizes, so graphs should too.
_DYNAMO_SETTINGS = {
    "recompile_limit": 256,
    "accumulated_recompile_limit": 4096,
    "automatic_dynamic_shapes": False,
}


def kind_of(callee: Any) -> object:
    return getattr(callee, "__code__", type(callee))


def _is_compiled(callee: Any) -> bool:
    return (
        isinstance(callee, torch._dynamo.OptimizedModule)
        or getattr(callee, "_compiled_call_impl", None) is not None
        or hasattr(callee, "_torchdynamo_orig_callable")
        or type(callee).__name__ in ("ThunderModule", "ThunderFXCompiledObject")
        or (isinstance(callee, types.FunctionType) and hasattr(callee, "_lc_cd"))
    )


def _holds_compiled(callee: Any) -> bool:
    return (
        isinstance(callee, nn.Module)
        and not _is_compiled(callee)
        and any(map(_is_compiled, callee.modules()))
    )


class Hooks(contextlib.ExitStack):
    """Captures into `session` until it is closed. With `planned`, it compiles by that plan instead."""

    def __init__(self, session: Session, planned: PlannedCompiler | None = None) -> None:
        super().__init__()
        self._session = session
        self._capture = Router(session)
        self._router = planned or self._capture
        self._nvfuser = NvfuserSource(session)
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

        session.epilogue = functools.partial(time_whole_step, session, self.close, planned)
        self._is_capturing = planned is None
        self._entries.enter_context(session.steps.watch_optimizers())
        self._patch_entries()
        if self._is_capturing:
            self.callback(when_imported("nvfuser_direct", self._patch_nvfuser))
            self.enter_context(torch._dynamo.config.patch(_DYNAMO_SETTINGS))
        if session.source != "nvfuser":
            self._patch_backends()
            self._entries.callback(when_imported("thunder", self._patch_thunder))

    def call_outermost(self, callee: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Calls `function` on behalf of `callee`, through Dynamo if the script has not compiled it."""
        is_captured = self._session.active or (self._session.mark and self._in_container)
        if self._inside or not is_captured or not self._sees_entries or in_backward():
            return function(*args, **kwargs)
        if not self._in_container:
            self._session.enter(id(callee))
            self._session.count([] if self._is_capturing else ["model"])  # Steps end only once they had work.
            if not self._sees_entries:  # The step that has just ended was the last.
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

    def _patch(self, owner: Any, name: str, replacement: Any) -> None:
        self.enter_context(mock.patch.object(owner, name, replacement))

    @contextlib.contextmanager
    def _model_running(self) -> Iterator[None]:
        """Lifts the patch on modules meanwhile, so that Dynamo sees torch as it is."""
        was_inside, self._inside = self._inside, True
        call, nn.Module.__call__ = nn.Module.__call__, _MODULE_CALL
        try:
            yield
        finally:
            self._inside = was_inside
            if self._sees_entries:
                nn.Module.__call__ = call

    def _without_ddp_split(self) -> Any:
        """Dynamo's split at DDP's buckets is no part of an eager script, and refuses small buckets."""
        return (
            torch._dynamo.config.patch(optimize_ddp=False) if self._is_capturing else contextlib.nullcontext()
        )

    def _through_dynamo(self, callee: Any, incumbent: str) -> Callable[..., Any]:
        kind = kind_of(callee)
        if kind not in self._callers:
            backend = functools.partial(self._router.compile, incumbent=incumbent)
            self._callers[kind] = torch._dynamo.optimize(backend)(new_caller())
        return lambda *args, **kwargs: self._callers[kind](callee, args, kwargs)

    def _route(self, callee: Any, incumbent: str, args: Any, kwargs: Any) -> Any:
        kind = kind_of(callee)
        if kind in self._refused:
            return callee(*args, **kwargs)
        try:
            with mock.patch.object(self, "_routing", True), self._without_ddp_split():
                return self._through_dynamo(callee, incumbent)(*args, **kwargs)
        except torch._dynamo.exc.TorchDynamoException as error:
            self._refused.add(kind)
            reason = native.summary_of(error)
        result = callee(*args, **kwargs)  # If the fault is the script's own, it is raised here.
        self._session.problem("not captured", f"Dynamo cannot trace {kind!r}, which is left out: {reason}")
        return result

    def _until_closed(
        self, hook: Callable[..., Any], like: Callable[..., Any], for_good: Callable[[], Callable[..., Any]]
    ) -> Callable[..., Any]:
        """The script keeps the function that it is given, so the hook has to come out of that."""
        forwarder = functools.wraps(like)(dynamo.new_forwarder(hook))
        forwarder.__dict__.pop("_torchdynamo_inline", None)
        self._entries.callback(lambda: dynamo.redirect(forwarder, for_good()))
        return forwarder

    def _compiled_for_good(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        return compiled

    def _jitted_for_good(self, jitted: Callable[..., Any], original: Any) -> Callable[..., Any]:  # noqa: ARG002
        return jitted

    def _patch_entries(self) -> None:
        def call_module(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return _MODULE_CALL(module, *args, **kwargs)
            return self.call_outermost(module, functools.partial(_MODULE_CALL, module), args, kwargs)

        @functools.wraps(_COMPILE)
        def compile_(model: Any = None, **options: Any) -> Any:
            if not self._sees_entries:  # The script has kept this function.
                return _COMPILE(model, **options)
            if model is None:
                return functools.partial(compile_, **options)
            is_thunders = sys._getframe(1).f_code.co_name == "make_compiled"
            if is_thunders and self._is_capturing and self._session.source != "nvfuser":
                self._capture.thunder.note_work_for_inductor()
                return model
            with self._model_running():
                compiled = _COMPILE(model, **options)
            return self._counted(compiled) if isinstance(compiled, types.FunctionType) else compiled

        self._entries.enter_context(mock.patch.object(nn.Module, "__call__", call_module))
        self._entries.enter_context(mock.patch.object(torch, "compile", compile_))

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

    def _patch_backends(self) -> None:
        run_inductor, run_other = (
            torch._TorchCompileInductorWrapper.__call__,
            torch._TorchCompileWrapper.__call__,
        )

        def inductor(wrapper: Any, module: Any, inputs: Any, **options: Any) -> Any:
            default = functools.partial(run_inductor, wrapper, module, inputs, **options)
            return self._router.compile(
                module, inputs, "inductor", inductor_options=wrapper.config, default=default
            )

        def other(wrapper: Any, module: Any, inputs: Any) -> Any:
            default = functools.partial(run_other, wrapper, module, inputs)
            if type(wrapper.compiler_fn).__name__ == "ThunderCompiler":
                return self._router.compile(
                    module, inputs, "nvfuser", thunder_compiler=wrapper.compiler_fn, default=default
                )
            return self._router.compile(
                module, inputs, "eager" if "eager" in wrapper.compiler_name else None, default=default
            )

        self._patch(torch._TorchCompileInductorWrapper, "__call__", inductor)
        self._patch(torch._TorchCompileWrapper, "__call__", other)

    def _patch_thunder(self) -> None:
        thunder = sys.modules["thunder"]
        jit = thunder.jit

        @functools.wraps(jit)
        def counted_jit(function: Any, *args: Any, **options: Any) -> Any:
            jitted = jit(function, *args, **options)
            if not self._sees_entries or (isinstance(function, torch.fx.GraphModule) and self._inside):
                return jitted
            if not isinstance(jitted, nn.Module):
                return self._counted(self._thunder_or_fx(jitted, function))
            jitted._forward_fn = self._thunder_or_fx(jitted._forward_fn, function)
            return jitted

        self._entries.enter_context(mock.patch.object(thunder, "jit", counted_jit))
        if self._is_capturing:
            self.callback(when_imported("thunder.executors.nvfuserex_impl", self._patch_fusions))

    def _thunder_or_fx(self, jitted: Callable[..., Any], original: Any) -> Callable[..., Any]:
        @torch.compiler.disable
        def call(*args: Any, **kwargs: Any) -> Any:
            weights = list(original.parameters()) if isinstance(original, nn.Module) else []
            if self._router.takes_thunder([*tree_leaves((args, kwargs)), *weights]):
                return self._session.traced(jitted, original)(*args, **kwargs)
            return self._route(original, "nvfuser" if torch.cuda.is_available() else "eager", args, kwargs)

        return self._until_closed(call, jitted, lambda: self._jitted_for_good(jitted, original))

    def _patch_fusions(self) -> None:
        keep_source_lines(self._patch)
        wrapper_type = sys.modules["thunder.executors.nvfuserex_impl"].FusionDefinitionWrapper
        real_call = wrapper_type.__call__

        def call(wrapper: Any, *args: Any) -> Any:
            self._inside_thunder = True
            try:
                with self._model_running():
                    return self._capture.thunder.call(wrapper, args, lambda: real_call(wrapper, *args))
            finally:
                self._inside_thunder = False

        self._patch(wrapper_type, "__call__", call)

    def _patch_nvfuser(self) -> None:
        definition_type = sys.modules["nvfuser_direct"].FusionDefinition
        real_execute = definition_type.execute

        def execute(fusion: Any, inputs: Any, **kwargs: Any) -> Any:
            run = functools.partial(real_execute, fusion, inputs, **kwargs)
            if self._inside_thunder or self._session.source in ("thunder", "fx") or not self._session.active:
                return run()
            options = {name: kwargs.get(f"_{name}_options") or [] for name in ("enable", "disable")}
            is_outermost = not self._inside
            with self._model_running():
                return self._nvfuser.execute(fusion, list(inputs), options, run, is_outermost)

        self._patch(definition_type, "execute", torch.compiler.disable(execute))
