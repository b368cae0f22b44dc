"""Keeps a DataLoader's workers for the next epoch, if they will give the batches that new ones would."""

import multiprocessing
import os
import random
from collections.abc import Callable
from typing import Any

import numpy
import torch
from torch.utils.data import _DatasetKind, get_worker_info
from torch.utils.data._utils.worker import _generate_state

from fusescope.switches.guards.guard import Guard, first_line_of
from fusescope.switches.guards.whole_state import WholeState


class _Orders:
    """Shared with the workers. torch's make a fetcher as each epoch begins, and then do as this says."""

    _LOOK = -1  # In the place of a seed

    def __init__(self) -> None:
        self._seed, self._has_changed = multiprocessing.RawValue("q"), multiprocessing.RawValue("b")
        self._create_fetcher = _DatasetKind.create_fetcher
        self._digest: int | None = None

    def start_workers(self, loader: Any, make: Callable[[], Any]) -> Any:
        object.__setattr__(loader, "persistent_workers", True)  # A loader refuses the change itself.
        _DatasetKind.create_fetcher = self._begin_epoch
        try:
            return make()
        finally:
            _DatasetKind.create_fetcher = staticmethod(self._create_fetcher)
            object.__setattr__(loader, "persistent_workers", False)

    def _begin_epoch(self, kind: Any, dataset: Any, collates: bool, collate: Any, drops_last: bool) -> Any:
        worker = get_worker_info()
        if worker and (self._digest is None or self._seed.value == self._LOOK):
            try:
                digest = WholeState([dataset, collate]).digest
            except Exception:
                digest, self._has_changed.value = 0, True
            if self._digest not in (None, digest):
                self._has_changed.value = True
            self._digest = digest
        elif worker:  # As torch seeds a new one
            seed = self._seed.value + worker.id
            random.seed(seed)
            torch.manual_seed(seed)
            numpy.random.seed(_generate_state(self._seed.value, worker.id))
            object.__setattr__(worker, "seed", seed)
        return self._create_fetcher(kind, dataset, collates, collate, drops_last)

    def have_workers_changed(self, loader: Any, iterator: Any) -> bool:
        """They look in an epoch without batches, which draws no random number."""
        self._seed.value, iterator._index_sampler = self._LOOK, ()
        for _ in range(2):  # A worker answers before it looks, so only its second answer says that it has.
            iterator._reset(loader)
        iterator._index_sampler = loader._index_sampler
        return bool(self._has_changed.value)

    def resume(self, loader: Any, iterator: Any) -> None:
        """It draws as a new iterator does."""
        iter(loader._index_sampler)
        self._seed.value = torch.empty((), dtype=torch.int64).random_(generator=loader.generator).item()
        iterator._reset(loader)


class _Epoch:
    """Only workers whose epoch has come to its end are handed on. The script may still want the others."""

    def __init__(self, iterator: Any, hand_on: Callable[[Any], None]) -> None:
        self._iterator, self._hand_on, self._is_over = iterator, hand_on, False

    def __iter__(self) -> "_Epoch":
        return self

    def __len__(self) -> int:
        return len(self._iterator)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_iterator"), name)

    def __next__(self) -> Any:
        if self._is_over:
            raise StopIteration
        try:
            return next(self._iterator)
        except StopIteration:
            self._is_over = True
            self._hand_on(self._iterator)
            raise


class KeptWorkers:
    """For one loader."""

    _MOST_CHANGES_IN_A_ROW = 3

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._waiting: list[tuple[Any, _Orders, int]] = []
        self._changes_in_a_row = 0

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        iterator, orders, then = self._waiting.pop() if self._waiting else (None, _Orders(), None)
        now = self._digest_of(loader)
        if iterator is not None and now is not None:
            self._changes_in_a_row = 0 if now == then else self._changes_in_a_row + 1
            if self._changes_in_a_row == self._MOST_CHANGES_IN_A_ROW:
                self._guard.step_aside("the script changes the dataset in each epoch")
            if now == then and (iterator._shutdown or orders.have_workers_changed(loader, iterator)):
                self._guard.step_aside("its workers change the dataset, or are stopped by the script")
        if now is None or self._guard.reason_to_stay_aside:
            del iterator
            return make()
        if now == then:
            orders.resume(loader, iterator)
        else:
            iterator, orders = None, _Orders()
            iterator = orders.start_workers(loader, make)

        def hand_on(own: Any) -> None:
            self._waiting = [(own, orders, now)]

        return _Epoch(iterator, hand_on)

    def _digest_of(self, loader: Any) -> int | None:
        context = loader.multiprocessing_context
        method = context.get_start_method() if context else multiprocessing.get_start_method()
        if isinstance(loader.dataset, torch.utils.data.IterableDataset | torch.utils.data.MapDataPipe):
            self._guard.step_aside("its dataset is a stream")
        if loader.worker_init_fn is not None or method != "fork":
            self._guard.step_aside("its workers are set up by the script, or are no forks")
        if self._guard.reason_to_stay_aside:
            return None
        names = "num_workers", "prefetch_factor", "pin_memory", "timeout", "in_order", "dataset", "collate_fn"
        surroundings = dict(os.environ), os.getcwd(), str(torch.get_default_dtype()), torch.is_grad_enabled()
        try:
            return WholeState([*(getattr(loader, name, None) for name in names), surroundings]).digest
        except Exception as error:
            self._guard.step_aside(f"its dataset cannot be compared between epochs ({first_line_of(error)})")
            return None


def keep_workers(loader: Any, guard: Guard) -> None:
    kept, make = KeptWorkers(guard), loader._get_iterator
    loader._get_iterator = lambda: kept.iterator_of(loader, make)
