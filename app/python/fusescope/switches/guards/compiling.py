"""torch.compile, with the checks that torch leaves out by default."""

import functools
import logging
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn
from torch._inductor.compile_fx import compile_fx

from fusescope.switches.guards.guard import Guard, first_line_of
from fusescope.switches.guards.layers import equal_layers
from fusescope.switches.guards.model import UsualCalls
from fusescope.switches.guards.spared_outputs import SparingGraph


class Compiler:
    def __init__(self, guard: Guard, backend: Callable[..., Any] | None = None) -> None:
        self._guard = guard
        self._backend = backend or functools.partial(SparingGraph, compile_graph=compile_fx, guard=guard)
        self._code_by_kind: dict[Any, types.CodeType] = {}
        self._is_in_call = False
        logging.getLogger("torch._dynamo.convert_frame").addFilter(self._in_one_line)
        logging.getLogger("torch._inductor.scheduler").addFilter(lambda _: not self._is_in_call)

    def _in_one_line(self, record: logging.LogRecord) -> bool:
        if not self._is_in_call or record.levelno < logging.WARNING:
            return True
        error = record.exc_info[1] if record.exc_info else record.getMessage()
        self._guard.step_aside(f"compiling failed ({first_line_of(error)})")
        return False

    def _compile_graph(self, graph: fx.GraphModule, inputs: list[Any]) -> Any:
        return graph.forward if self._guard.reason_to_stay_aside else self._backend(graph, inputs)

    def compile(self, model: nn.Module) -> None:
        model._compiled_call_impl = self._compiled(model._call_impl, type(model))

    def compile_layers(self, model: nn.Module) -> None:
        """Equal layers are compiled once for all, and the rest of the model stays eager."""
        for kind, layers in equal_layers(model).items():
            for layer in layers:
                layer._compiled_call_impl = self._compiled(layer._call_impl, kind)

    def _compiled(self, plain: Callable[..., Any], kind: Any) -> Callable[..., Any]:
        def forward(*args: Any, **kwargs: Any) -> Any:
            return plain(*args, **kwargs)

        # Models of one class share their compiled code, and others do not use up their recompiles.
        code = self._code_by_kind.setdefault(kind, forward.__code__.replace())
        own = types.FunctionType(code, globals(), closure=forward.__closure__)
        compiled = torch._dynamo.optimize(self._compile_graph)(own)
        # By default Dynamo notices neither an unfrozen weight nor a new hook.
        settings = torch._dynamo.config._make_closure_patcher(
            skip_tensor_guards_with_matching_dict_tags=False,
            skip_nnmodule_hook_guards=False,
            suppress_errors=True,
            optimize_ddp=False,  # It would hand over pieces of graphs, and fails on small buckets.
        )
        calls = UsualCalls(self._guard)

        def call(*args: Any, **kwargs: Any) -> Any:
            if not calls.is_usual():
                return plain(*args, **kwargs)
            restore, self._is_in_call = settings(), True
            try:
                return compiled(*args, **kwargs)
            finally:
                self._is_in_call = False
                restore()

        return call
