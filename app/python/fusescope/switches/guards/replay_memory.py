"""Tells whether a script still holds memory that the next replay of a CUDA graph would overwrite."""

import sys
import weakref
from typing import Any

import torch
from torch._inductor import cudagraph_trees


class _Holders:
    """Of what a path of graphs has given out. Counting them is far quicker than torch's own check."""

    def __init__(self, node: cudagraph_trees.CUDAGraphNode) -> None:
        wrappers = [node.path_weakrefs[depth][place] for depth, place in node.live_indices_after_graph]
        self._storages = [own.ref for own in wrappers if own is not None]
        self._cached = [own.cached_tensor_outputs for own in node._path_from_root]
        self.when_free: Any = None

    def count(self) -> Any:
        return [
            list(map(torch._C._storage_Use_Count, [own.cdata for own in self._storages])),
            *([sys.getrefcount(own) for own in tensors if own is not None] for tensors in self._cached),
        ]


class ReplayMemory:
    def __init__(self) -> None:
        self._holders: weakref.WeakKeyDictionary[Any, _Holders] = weakref.WeakKeyDictionary()

    def is_held(self, device: torch.device) -> bool:
        trees = cudagraph_trees.get_manager(device.index, create_if_none_exists=False)
        if not (trees and (node := trees.current_node) and trees.can_start_new_generation()):
            return False
        if not isinstance(node, cudagraph_trees.CUDAGraphNode):  # It is still warming up.
            return not node.all_outputs_are_dead()
        if node not in self._holders:
            self._holders[node] = _Holders(node)
        holders = self._holders[node]
        if (counts := holders.count()) != holders.when_free and node.all_outputs_are_dead():
            holders.when_free = counts
        return bool(counts != holders.when_free)
