"""Thunder. It is optional, so each function imports what it needs."""

import contextlib
import functools
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import fx, nn

from fusescope.adapters.lines import is_plumbing
from fusescope.adapters.patching import Function, Patch, replacing, wrapping
from fusescope.adapters.thunder_autocast import mend_thunders_autocast

PACKAGE = "thunder"
FUSIONS_MODULE = "thunder.executors.nvfuserex_impl"


def has_compiled(callee: Any) -> bool:
    return type(callee).__name__ in ("ThunderModule", "ThunderFXCompiledObject") or (
        isinstance(callee, types.FunctionType) and hasattr(callee, "_lc_cd")
    )


def original_of(callee: Any) -> Any:
    """What it has compiled, or None."""
    for name in ("_model", "_func") if type(callee).__name__.startswith("Thunder") else ():
        if (original := getattr(callee, name, None)) is not None:
            return original
    return getattr(getattr(callee, "_lc_cd", None), "fn", None)


def is_backend(backend: Any) -> bool:
    return type(backend).__name__ == "ThunderCompiler"


def hands_over_to_inductor(frame: types.FrameType) -> bool:
    """Asked of a caller of torch.compile."""
    return frame.f_code.co_name == "make_compiled"


def is_running_inductors_piece() -> bool:
    """Whether a graph that is being compiled is one that Thunder has handed over."""
    return any(frame.f_code.co_name == "compiled_func_wrapper" for frame, _ in traceback.walk_stack(None))


def trying_equal_ops_once() -> Patch:
    """Thunder traces each op and its gradient to see whether it can, and so again for every layer."""
    from thunder.dynamo import splitter

    supported: set[tuple[Any, ...]] = set()

    def is_supported(real: Function, node: fx.Node, *args: Any) -> Any:
        values = {own: own.meta.get("example_value") for own in node.all_input_nodes}
        if not all(map(torch.is_tensor, values.values())):
            return real(node, *args)
        forms = {
            own: (value.dtype, value.shape, value.device, value.requires_grad)
            for own, value in values.items()
        }
        key = node.op, node.target, repr(fx.node.map_arg((node.args, node.kwargs), forms.get))
        answer = (True, None) if key in supported else real(node, *args)
        if answer[0]:
            supported.add(key)
        return answer

    return wrapping(splitter, "is_node_supported_by_thunder", is_supported)


def compile_graph(module: fx.GraphModule, inputs: Sequence[Any], fusion_type: str) -> Any:
    from thunder.dynamo import ThunderCompiler

    mend_thunders_autocast()
    with trying_equal_ops_once():
        return ThunderCompiler(fusion_type=fusion_type)(module, inputs)


def replacing_jit(hook: Function) -> Patch:
    """`hook` gets the original and what jit has made of it, and returns what the script is to have."""
    jit = sys.modules[PACKAGE].jit

    @functools.wraps(jit)
    def hooked(function: Any, *args: Any, **options: Any) -> Any:
        return hook(function, jit(function, *args, **options))

    return replacing(sys.modules[PACKAGE], "jit", hooked)


def wrapping_forward(jitted: nn.Module, wrap: Callable[[Function], Function]) -> Patch:
    return replacing(jitted, "_forward_fn", wrap(jitted._forward_fn))


def jitted_parts(split: nn.Module) -> list[nn.Module]:
    return [module for module in split.children() if has_compiled(module)]


def backward_behind(node: Any) -> Any:
    """The autograd node that runs the backward trace, if `node` is that of a jitted part's outputs."""
    name = getattr(getattr(node, "_forward_cls", None), "__name__", None)
    if name == "ThunderOutputFunction":
        return node.next_functions[0][0]
    return node if name == "ThunderFunction" else None


def replacing_fusion_calls(hook: Function) -> Patch:
    """`hook` gets the region, its arguments, and a function that really runs it.

    The regions are objects of one class with slots, so only the class can be patched.
    """
    from thunder.executors.nvfuserex_impl import FusionDefinitionWrapper

    def call(real: Function, wrapper: Any, *args: Any) -> Any:
        return hook(wrapper, args, lambda: real(wrapper, *args))

    return wrapping(FusionDefinitionWrapper, "__call__", call)


def lower_to_eager(symbols: list[Any], inputs: Any, outputs: Any) -> tuple[Function, list[Any]]:
    """The function that Thunder would hand to torch.compile for a region, and the symbols of that."""
    from thunder.executors import torch_compile

    lowered: list[Any] = []

    def lower(real: Function, *args: Any, **kwargs: Any) -> Any:
        trace = real(*args, **kwargs)
        lowered[:] = trace.bound_symbols
        return trace

    with (
        replacing(torch, "compile", lambda function, **_: function),
        wrapping(torch_compile, "transform_for_execution", lower),
    ):
        return torch_compile.make_compiled(symbols, inputs, outputs), lowered


def inductors_pieces(split: nn.Module) -> list[nn.Module]:
    return [module for module in split.modules() if type(module).__name__ == "LazyInductorModule"]


@contextlib.contextmanager
def running_eagerly(piece: nn.Module, wrap: Callable[[Function], Function]) -> Iterator[None]:
    """Past nn.Module's own setattr, which would take the graph for a child."""
    compiled, vars(piece)["compiled_fn"] = vars(piece).get("compiled_fn"), wrap(piece.graph_module)
    try:
        yield
    finally:
        vars(piece)["compiled_fn"] = compiled


def failing_quickly(split: nn.Module) -> nn.Module:
    """A graph module adorns an error with its source, which takes Thunder's interpreter many minutes."""
    for module in split.modules():
        if isinstance(module, fx.GraphModule):
            type(module)._wrapped_call = staticmethod(nn.Module._wrapped_call_impl)
    return split


def _is_collective(node: Any) -> bool:
    """Dynamo writes one that works in place as a functional one and a copy back."""
    if not isinstance(node, fx.Node):
        return False
    if node.op == "call_method" and node.target == "copy_":
        return any(map(_is_collective, node.args[1:]))
    return node.op == "call_function" and str(node.target).startswith("_c10d_functional")


def only_communicates(piece: nn.Module) -> bool:
    return all(_is_collective(node) for node in piece.graph.nodes if node.op.startswith("call_"))


def splitting_at_collectives() -> Patch:
    """Thunder takes them on, and then cannot differentiate them."""
    from thunder.dynamo import splitter

    def is_supported(real: Function, node: fx.Node, *args: Any) -> Any:
        return (False, None) if _is_collective(node) else real(node, *args)

    return wrapping(splitter, "is_node_supported_by_thunder", is_supported)


@contextlib.contextmanager
def keeping_source_lines() -> Iterator[None]:
    """Keeps the user's lines on Thunder's symbols, in the three places where Thunder loses them."""
    from thunder.core.trace import TraceCtx
    from thunder.core.trace_interpreter import TraceSubstitutionProcessor
    from thunder.executors.nvfuserex_impl import nvFuserExecutor

    set_location = TraceCtx.set_current_source_location
    substitute = TraceSubstitutionProcessor.__call__
    flatten = nvFuserExecutor.flatten

    def set_user_location(trace: Any, file: str | None, positions: Any) -> None:
        """The interpreter also steps into Thunder's own helpers."""
        if file is None or not is_plumbing(file):
            set_location(trace, file, positions)

    def substitute_at_location(processor: Any) -> Any:
        """Gradients are written while their forward symbol is being processed."""
        process = processor.process_bsym

        def process_at_location(symbol: Any) -> None:
            set_location(processor.new_trace, symbol.source_filename, symbol.source_positions)
            process(symbol)
            set_location(processor.new_trace, None, None)

        processor.process_bsym = process_at_location
        return substitute(processor)

    def flatten_with_lines(executor: Any, symbol: Any) -> list[Any]:
        pieces: list[Any] = flatten(executor, symbol)
        for piece in pieces:
            if piece.source_filename is None:
                piece.source_filename, piece.source_positions = (
                    symbol.source_filename,
                    symbol.source_positions,
                )
        return pieces

    with (
        replacing(TraceCtx, "set_current_source_location", set_user_location),
        replacing(TraceSubstitutionProcessor, "__call__", substitute_at_location),
        replacing(nvFuserExecutor, "flatten", flatten_with_lines),
    ):
        yield
