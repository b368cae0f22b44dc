"""torch's DataLoader."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader, dataloader

from fusescope.adapters.patching import Function, Patch, replacing, wrapping


def batches_through(wrap: Callable[[Function], Function]) -> Patch:
    iterator = dataloader._BaseDataLoaderIter
    return replacing(iterator, "__next__", wrap(iterator.__next__))


def before_iterating(listener: Callable[[Any], None]) -> Patch:
    def iterate(real: Function, loader: Any) -> Any:
        listener(loader)
        return real(loader)

    return wrapping(DataLoader, "_get_iterator", iterate)


def workers_of(iterator: Any) -> int:
    return getattr(iterator, "_num_workers", 0)


def ready_batches(iterator: Any) -> int:
    """Those that are queued, and those that have come out of turn."""
    try:
        return iterator._data_queue.qsize() + sum(len(task) == 2 for task in iterator._task_info.values())
    except (AttributeError, OSError, ValueError):  # It has no workers, or has shut them down.
        return 0


def keeping_loaders() -> Patch:
    """An iterator does not keep its loader, so that of `for batch in DataLoader(...)` is gone at once."""

    def iterate(real: Function, loader: Any) -> Any:
        iterator = real(loader)
        iterator._fusescope_loaders = [loader]
        return iterator

    return wrapping(DataLoader, "_get_iterator", iterate)


def loaders_behind(iterator: Any) -> list[Any]:
    return getattr(iterator, "_fusescope_loaders", [])


def batches_in(loader: Any) -> float:
    try:
        return len(loader)
    except TypeError:
        return float("inf")


def set_workers(loader: Any, workers: int) -> None:
    if loader.num_workers == 0:
        loader.num_workers, loader.prefetch_factor = workers, 2
        loader.multiprocessing_context = "fork"  # Any other would run a script that has no main guard again.
    loader.num_workers = workers


def first_loads(loader: Any, count: int) -> list[Callable[[], Any]]:
    """Each does for one batch what a worker would."""
    fetcher = dataloader._DatasetKind.create_fetcher(
        loader._dataset_kind, loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last
    )
    return [functools.partial(fetcher.fetch, own) for own in itertools.islice(loader._index_sampler, count)]
