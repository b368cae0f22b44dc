"""Names Dynamo's graphs by their structure."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import fx

from fusescope import native
from fusescope.adapters.lines import line_of_node
from fusescope.adapters.tensors import dtype_name
from fusescope.regions.settings import current_settings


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


def graph_text(module: fx.GraphModule) -> str:
    nodes = [node for node in module.graph.nodes if node.op.startswith("call_")]
    lines = (line for node in nodes for line in line_of_node(node))
    start = next((f", from {line['file'].rpartition('/')[2]}:{line['line']}" for line in lines), "")
    return f"{len(nodes)} ops{start}"


def _input_form(value: Any) -> str:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return repr(value)
    return repr((value.dtype, value.shape, value.stride(), value.device, value.requires_grad))


def key_for_thunder(module: fx.GraphModule, inputs: Sequence[Any]) -> Hashable:
    """Equal if one compiling does for both. A guard often fails though the graph stays the same, as when a
    model fills in its config.
    """
    if any(isinstance(own, torch.SymInt) for own in inputs):
        return object()
    # Inductor's options change as it is imported and used, and are nothing to Thunder.
    return exact_form(module), repr(current_settings() | {"inductor": None})


def exact_form(module: fx.GraphModule) -> Hashable:
    """Equal only for graphs that one compiled function can serve. Names have no part in it."""
    if any(node.op in ("get_attr", "call_module") for node in module.graph.nodes):
        return object()  # Its nodes do not tell what those hold.
    names = {node: f"%{position}" for position, node in enumerate(module.graph.nodes)}
    nodes = (
        _input_form(example_of(node))
        if node.op == "placeholder"
        else (node.op, node.target, repr(fx.node.map_arg((node.args, node.kwargs), names.get)))
        for node in names
    )
    casts = [torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) for kind in ("cpu", "cuda")]
    return torch.is_grad_enabled(), torch.is_inference_mode_enabled(), *casts, *nodes
