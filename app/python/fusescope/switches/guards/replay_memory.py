"""Tells whether a script still holds memory that the next replay of a CUDA graph would overwrite."""

import sys
import weakref
from typing import Any

import torch
from torch._inductor import cudagraph_trees


def _holder_counts(node: cudagraph_trees.CUDAGraphNode) -> list[list[int]]:
    """Of all that a path of graphs has given out. Counting is far quicker than torch's own check."""
    rows = node.path_weakrefs
    outputs = [rows[depth][place] for depth, place in node.live_indices_after_graph]
    counts = [list(map(torch._C._storage_Use_Count, [own.ref.cdata for own in outputs if own is not None]))]
    for above in node._path_from_root:
        counts.append([sys.getrefcount(own) for own in above.cached_tensor_outputs if own is not None])
    return counts


class ReplayMemory:
    def __init__(self) -> None:
        self._counts_when_free: weakref.WeakKeyDictionary[Any, list[list[int]]] = weakref.WeakKeyDictionary()

    def is_held(self, device: torch.device) -> bool:
        trees = cudagraph_trees.get_manager(device.index, create_if_none_exists=False)
        if not (trees and (node := trees.current_node) and trees.can_start_new_generation()):
            return False
        if not isinstance(node, cudagraph_trees.CUDAGraphNode):  # It is still warming up.
            return not node.all_outputs_are_dead()
        counts = _holder_counts(node)
        if counts != self._counts_when_free.get(node) and node.all_outputs_are_dead():
            self._counts_when_free[node] = counts
        return counts != self._counts_when_free.get(node)
