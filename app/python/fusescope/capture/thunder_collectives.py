"""Keeps collectives out of Thunder's traces. It takes them on, and then cannot differentiate them."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

from torch import fx


def is_collective(node: Any) -> bool:
    """Dynamo writes one that works in place as a functional one and a copy back."""
    if not isinstance(node, fx.Node):
        return False
    if node.op == "call_method" and node.target == "copy_":
        return any(map(is_collective, node.args[1:]))
    return node.op == "call_function" and str(node.target).startswith("_c10d_functional")


def only_communicates(module: fx.GraphModule) -> bool:
    return all(is_collective(node) for node in module.graph.nodes if node.op.startswith("call_"))


@contextlib.contextmanager
def splitting_at_collectives() -> Iterator[None]:
    from thunder.dynamo import splitter

    is_supported = splitter.is_node_supported_by_thunder

    def is_supported_here(node: fx.Node, *args: Any) -> Any:
        return (False, None) if is_collective(node) else is_supported(node, *args)

    with mock.patch.object(splitter, "is_node_supported_by_thunder", is_supported_here):
        yield
