"""Names Dynamo's graphs and their attention calls by structure, and compiles a graph under a provider."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch.nn.attention import SDPBackend, sdpa_kernel

from fusescope import native
from fusescope.adapters import inductor, thunder
from fusescope.native import Json
from fusescope.providers import provider_named
from fusescope.regions.lines import line_of_node
from fusescope.regions.tensors import dtype_name

_ATTENTION = torch.nn.functional.scaled_dot_product_attention

ATTENTION_BACKENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "math": SDPBackend.MATH,
}


def example_of(node: fx.Node) -> Any:
    return node.meta.get("example_value")


def _value_text(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return type(value).__name__
    return f"{dtype_name(value.dtype)}{list(value.shape)}{' with gradient' * value.requires_grad}"


def _target_name(node: fx.Node) -> str:
    return (
        node.op
        if node.op in ("get_attr", "call_module")
        else str(getattr(node.target, "__name__", node.target))
    )


def graph_id(module: fx.GraphModule) -> str:
    """Neither names nor the order of the inputs have a part in it."""
    nodes = [node for node in module.graph.nodes if node.op not in ("placeholder", "output")]
    positions = {node: position for position, node in enumerate(nodes)}
    structure = [
        [
            _target_name(node),
            [positions.get(operand, _value_text(example_of(operand))) for operand in node.all_input_nodes],
        ]
        for node in nodes
    ]
    return str(native.call("hash", structure=structure))


def _is_tensor(node: fx.Node) -> bool:
    return isinstance(example_of(node), torch.Tensor)


def _sizeless_text(node: fx.Node) -> str:
    return (
        f"{dtype_name(example_of(node).dtype)} of rank {example_of(node).dim()}" if _is_tensor(node) else ""
    )


def graph_family(module: fx.GraphModule) -> str:
    """The same at any sizes. Once they are dynamic, the graph also has nodes that compute them."""
    nodes = [node for node in module.graph.nodes if node.op != "placeholder" and _is_tensor(node)]
    positions = {node: position for position, node in enumerate(nodes)}
    structure = [
        [
            _target_name(node),
            [positions.get(own, _sizeless_text(own)) for own in node.all_input_nodes if _is_tensor(own)],
        ]
        for node in nodes
    ]
    return str(native.call("hash", structure=structure))


def copy_of(module: fx.GraphModule) -> fx.GraphModule:
    """Compilers rewrite a graph in place, and those within it, such as a checkpoint's."""
    copied = fx.GraphModule(module, copy.deepcopy(module.graph))
    for name, child in list(copied.named_children()):
        if isinstance(child, fx.GraphModule):
            setattr(copied, name, copy_of(child))
    return copied


def graph_text(module: fx.GraphModule) -> str:
    nodes = [node for node in module.graph.nodes if node.op.startswith("call_")]
    lines = (line for node in nodes for line in line_of_node(node))
    start = next((f", from {line['file'].rpartition('/')[2]}:{line['line']}" for line in lines), "")
    return f"{len(nodes)} ops{start}"


def attention_calls(module: fx.GraphModule) -> list[fx.Node]:
    return [node for node in module.graph.nodes if node.op == "call_function" and node.target is _ATTENTION]


def attention_text(node: fx.Node) -> str:
    args, kwargs = fx.node.map_arg((node.args, node.kwargs), lambda operand: _value_text(example_of(operand)))
    return ", ".join([*map(str, args), *(f"{key}={value}" for key, value in sorted(kwargs.items()))])


def attention_id(node: fx.Node) -> str:
    return str(native.call("hash", structure=attention_text(node)))


def attention_family(node: fx.Node) -> str:
    arguments = fx.node.map_arg((node.args, node.kwargs), _sizeless_text)
    return str(native.call("hash", structure=str(arguments)))


def backends_from(first: str) -> list[SDPBackend]:
    return sorted(ATTENTION_BACKENDS.values(), key=lambda backend: backend != ATTENTION_BACKENDS[first])


@functools.cache
def attention_under(backend: str, or_others: bool = False) -> Callable[..., Any]:
    """With `or_others`, those run what this back end cannot."""
    if backend == "default":
        return _ATTENTION
    backends = backends_from(backend)[: None if or_others else 1]

    def attend(*args: Any, **kwargs: Any) -> Any:
        with sdpa_kernel(backends, set_priority=or_others):
            return _ATTENTION(*args, **kwargs)

    attend.__name__ = attend.__qualname__ = f"attend_with_{backend}"
    return attend


def entry_for(entries: Mapping[str, Json], identity: str, family: str) -> str | None:
    """The id of a plan's entry: the very one, or else the most valuable that differs only in its sizes."""
    if identity in entries:
        return identity
    kin = [key for key, entry in entries.items() if entry.get("family") == family]
    return max(kin, key=lambda key: entries[key]["gain_us"], default=None)


def force_attention(module: fx.GraphModule, entries: Mapping[str, Json]) -> bool:
    """Returns whether any call has changed."""
    nodes = attention_calls(module)
    for node in nodes:
        if key := entry_for(entries, attention_id(node), attention_family(node)):
            node.target = attention_under(entries[key]["use"], or_others=key != attention_id(node))
    module.recompile()
    return any(node.target is not _ATTENTION for node in nodes)


def compile_graph(provider: str, module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    compiler, mode = provider_named(provider).compiler, provider_named(provider).mode
    if compiler == "eager":
        return module.forward
    if compiler == "thunder":
        return thunder.failing_quickly(thunder.compile_graph(module, list(inputs), "dataflow"))
    return inductor.compile_graph(module, inputs, mode)
