"""Keeps what Thunder has compiled for capture, so that the whole step need not trace it again."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import fx

from fusescope.capture.replay import Modes
from fusescope.plans.graphs import compile_graph, example_of


def _input_form(value: Any) -> str:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return repr(value)
    return repr((value.dtype, value.shape, value.stride(), value.device, value.requires_grad))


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
    return repr(vars(Modes())), *nodes


class ThunderGraphs(dict[Hashable, Callable[..., Any]]):
    def compile(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        form = exact_form(module)
        return self[form] if form in self else compile_graph("thunder", module, inputs)
