"""Stands in for CUDA graphs on a CPU. A replay spoils all memory that a real one could overwrite."""

import weakref

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fusescope.switches.guards import capturing, cuda_graphs, replay_memory


def _at_same_address(tensor):
    storage = tensor.untyped_storage()
    borrowed = torch._C._construct_storage_from_data_pointer(
        storage.data_ptr(), storage.device, storage.nbytes()
    )
    return torch.empty(0, dtype=tensor.dtype).set_(
        borrowed, tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def _spoil(storages):
    for storage in storages:
        storage.fill_(0xFF)  # NaN in any floating type


class PlayedGraph(TorchDispatchMode):
    """Like a real graph, it knows only addresses, and changes nothing while it is captured."""

    def __init__(self, pool):
        super().__init__()
        self._pool, self._ops = weakref.proxy(pool), []
        self._free_before = pool.free_blocks()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op.name() in ("aten::_local_scalar_dense", "cases::waiting", "cases::refusing"):
            raise RuntimeError("operation not permitted when stream is capturing")
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        returns_input = any(own.alias_info for own in op._schema.returns)
        with torch.random.fork_rng([]):
            harmless = tree_map_only(torch.Tensor, self._harmless_copy, (args, kwargs))
            results = op(*harmless[0], **harmless[1])
        results = (
            kwargs.get("out", args[0])
            if returns_input
            else tree_map_only(torch.Tensor, self._pool.adopt, results)
        )
        if "empty" not in op.__name__:
            self._ops.append((op, *tree_map_only(torch.Tensor, _at_same_address, (args, kwargs, results))))
        return results

    @staticmethod
    def _harmless_copy(tensor):
        """Indices hold no values yet."""
        storage = torch.UntypedStorage(tensor.untyped_storage().nbytes()).fill_(0)
        return torch.empty(0, dtype=tensor.dtype).set_(
            storage, tensor.storage_offset(), tensor.shape, tensor.stride()
        )

    def replay(self):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            _spoil(self._free_before)
            for op, args, kwargs, results in self._ops:
                for kept, made in zip(tree_leaves(results), tree_leaves(op(*args, **kwargs)), strict=True):
                    if torch.is_tensor(kept) and made is not None:
                        kept.copy_(made)


class PlayedCapturer:
    DEVICE_TYPE = "cpu"
    generator = torch.default_generator

    def __init__(self, _):
        self._blocks = []

    def __del__(self):
        _spoil(block for block, _ in self._blocks)

    @staticmethod
    def stream_of(_):
        return 0

    def adopt(self, tensor):
        borrowed = _at_same_address(tensor)
        self._blocks.append((tensor.untyped_storage(), StorageWeakRef(borrowed.untyped_storage())))
        _spoil([tensor.untyped_storage()])
        return borrowed

    def free_blocks(self):
        return [block for block, user in self._blocks if user.expired()]

    def capture(self, work):
        with PlayedGraph(self) as graph:
            return graph, work()


def install():
    torch.cuda.CUDAGraph = PlayedGraph
    for module in (capturing, cuda_graphs, replay_memory):
        module.Capturer = PlayedCapturer
