"""torch's DataLoader."""

from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader, _utils, dataloader

from fusescope.adapters.patching import Function, Patch, replacing, wrapping


def batches_through(wrap: Callable[[Function], Function]) -> Patch:
    iterator = dataloader._BaseDataLoaderIter
    return replacing(iterator, "__next__", wrap(iterator.__next__))


def around_iterating(around: Function) -> Patch:
    """`around` gets the function that makes a loader's iterator, and the loader."""
    return wrapping(DataLoader, "_get_iterator", around)


def around_fetching(around: Function) -> Patch:
    """`around` gets the function that loads a batch, in any process, then its owner and the indices."""
    return wrapping(_utils.fetch._MapDatasetFetcher, "fetch", around)


def around_streaming(around: Function) -> Patch:
    """As `around_fetching`, for an IterableDataset."""
    return wrapping(_utils.fetch._IterableDatasetFetcher, "fetch", around)


def workers_of(iterator: Any) -> int:
    ahead = getattr(getattr(iterator, "_dataset_fetcher", None), "workers", ())  # Of the switch
    return getattr(iterator, "_num_workers", 0) or len(ahead)


def ready_batches(iterator: Any) -> int:
    """Those that are queued, and those that have come out of turn."""
    try:
        if not iterator._num_workers:
            return int(iterator._dataset_fetcher.ready_batches())
        return iterator._data_queue.qsize() + sum(len(task) == 2 for task in iterator._task_info.values())
    except (AttributeError, OSError, ValueError):  # It has no workers, or has shut them down.
        return 0


def starts_workers_each_epoch(loader: Any) -> bool:
    return bool(loader.num_workers) and not loader.persistent_workers


def batches_per_epoch(iterator: Any) -> int | None:
    try:
        return len(iterator)
    except (TypeError, NotImplementedError):  # It is a stream, or there is no loader.
        return None


def collates(iterator: Any) -> bool:
    """Whether its batches have the samples along their first axis, unless a collate_fn says otherwise."""
    return bool(iterator._auto_collation)
