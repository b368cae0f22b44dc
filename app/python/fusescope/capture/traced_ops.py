"""Tells the ops of a step that belong to a traced graph from those that no compiler saw."""

from collections.abc import Callable
from typing import Any

import torch


class TracedOps:
    """For one eager replay, with backward on the same thread."""

    def __init__(self) -> None:
        self._is_in_forward = False
        self._graph_nodes: set[int] = set()  # Autograd's, by sequence number
        self._next_node = torch.autograd._get_sequence_nr()

    def run_graph(self, graph: Callable[[], Any]) -> Any:
        self._claim_new_nodes()
        was_in_forward, self._is_in_forward = self._is_in_forward, True
        try:
            return graph()
        finally:
            self._claim_new_nodes()
            self._is_in_forward = was_in_forward

    def label(self, op: str) -> str:
        self._claim_new_nodes()  # A checkpoint makes nodes during backward.
        return "graphs" if self._is_in_graph() else op

    def _is_in_graph(self) -> bool:
        node = torch._C._current_autograd_node()
        if self._is_in_forward or node is None:
            return self._is_in_forward
        # A compiled model accumulates its gradients outside its graphs too.
        return node._sequence_nr() in self._graph_nodes or node.name().endswith("AccumulateGrad")

    def _claim_new_nodes(self) -> None:
        first, self._next_node = self._next_node, torch.autograd._get_sequence_nr()
        if self._is_in_graph():
            self._graph_nodes.update(range(first, self._next_node))
