"""Loads a DataLoader's batches ahead in other processes, as long as that gives the batches that it would."""

import contextlib
import itertools
import operator
import os
import random
import select
import signal
import socket
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy
import torch

from fusescope.switches.guards.dataset_state import DatasetState
from fusescope.switches.guards.guard import Guard


class _Worker:
    """A fork that goes on with its own copy of the sampler, and hands each batch over as a file in memory."""

    def __init__(self, fetcher: Any, all_indices: Iterator[Any], seed: int, looks_closely: bool) -> None:
        self.socket, theirs = socket.socketpair()
        pid = os.fork()
        if pid == 0:
            self._work(theirs, fetcher, all_indices, seed, looks_closely)
        theirs.close()
        self.stop = weakref.finalize(self, self._stop, os.getpid(), pid, self.socket)

    @staticmethod
    def _stop(parent: int, pid: int, channel: socket.socket) -> None:
        if os.getpid() == parent:
            channel.close()
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    @staticmethod
    def _isolate(channel: socket.socket, seed: int) -> None:
        """It would share the position in an open file, or a connection, with the script."""
        unusable, silent = os.open("/", os.O_PATH), os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {channel.fileno(), unusable, silent}:
            os.dup2(silent if descriptor <= 2 else unusable, descriptor)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_IGN)
        torch.set_num_threads(1)
        random.seed(seed)
        numpy.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)

    def _work(
        self, channel: socket.socket, fetcher: Any, all_indices: Any, seed: int, looks_closely: bool
    ) -> NoReturn:
        try:
            self._isolate(channel, seed)
            for number, indices in enumerate(all_indices):
                if number >= 2 and not channel.recv(1):  # It stays two batches ahead.
                    break
                with open(os.memfd_create("batch"), "wb") as file:
                    try:
                        torch.save(self._load(fetcher, indices, looks_closely and number == 0), file)
                    except BaseException as error:
                        file.truncate(file.seek(0))
                        torch.save(
                            f"loading fails in another process ({type(error).__name__}: {str(error)[:100]})",
                            file,
                        )
                    file.flush()
                    socket.send_fds(channel, [b"."], [file.fileno()])
            while channel.recv(1):  # Closing now could discard what the script has yet to take.
                pass
        finally:
            os._exit(0)

    @staticmethod
    def _load(fetcher: Any, indices: Any, looks_closely: bool) -> Any:
        roots = [fetcher.dataset, fetcher.collate_fn]
        sizes = [64, 200_000][: 1 + looks_closely]
        before = [DatasetState(roots, indices, size) for size in sizes]
        if before[0].has_iterator:
            return "the dataset holds an iterator or an open file"
        for array in before[0].arrays:
            array.flags.writeable = False
        batch = fetcher.fetch(indices)
        if [own.digest for own in before] != [DatasetState(roots, indices, size).digest for size in sizes]:
            return "loading changes the dataset"
        return repr(indices), before[0].digest, batch

    def take(self, patience_s: float) -> Any:
        """The indices, the dataset's state and the batch. Or why there are none."""
        self.socket.settimeout(patience_s)
        try:
            [descriptor] = socket.recv_fds(self.socket, 1, 1)[1]
        except (OSError, ValueError):
            return "a worker crashed or hung"
        with contextlib.suppress(OSError):
            self.socket.send(b".", socket.MSG_NOSIGNAL)
        try:
            is_large = os.fstat(descriptor).st_size > 1 << 20
            return torch.load(f"/proc/self/fd/{descriptor}", weights_only=False, mmap=is_large)
        except Exception as error:
            return f"a batch cannot be passed between processes ({type(error).__name__})"
        finally:
            os.close(descriptor)


class _LoadingAhead:
    """The loader still draws its own indices. A worker's batch counts only if those and the dataset are
    the same.
    """

    _LEAST_BATCH_S = 5e-4  # A quicker one is not worth a process.

    def __init__(self, iterator: Any, count: int, guard: Guard, looks_closely: bool) -> None:
        self.workers: list[_Worker] = []
        self._fetcher, self._iterator = iterator._dataset_fetcher, weakref.proxy(iterator)
        self._count, self._guard, self._looks_closely = count, guard, looks_closely
        self._batches = 0
        self._patience_s = 0.0

    def fetch(self, indices: Any) -> Any:
        self._batches += 1
        if self.workers:
            found = self.workers[(self._batches - 2) % self._count].take(self._patience_s)
            if not (refusal := self._refusal_of(found, indices)):
                return found[2]
            self.workers = []
            self._guard.step_aside(refusal)
        began_s = time.perf_counter()
        batch = self._fetcher.fetch(indices)
        if self._batches == 1 and (batch_s := time.perf_counter() - began_s) > self._LEAST_BATCH_S:
            self._patience_s = 30 + 20 * self._count * batch_s
            try:
                self.workers = [self._start_worker(number) for number in range(self._count)]
            except OSError as error:
                self._guard.step_aside(f"no worker could be started ({error})")
        return batch

    def _start_worker(self, number: int) -> _Worker:
        own_indices = itertools.islice(self._iterator._sampler_iter, number, None, self._count)
        return _Worker(self._fetcher, own_indices, self._iterator._base_seed + number, self._looks_closely)

    def _refusal_of(self, found: Any, indices: Any) -> str | None:
        if isinstance(found, str):
            return found
        if found[0] != repr(indices):
            return "the sampler changes within an epoch"
        state = DatasetState([self._fetcher.dataset, self._fetcher.collate_fn], indices)
        return "the script changes the dataset within an epoch" if state.digest != found[1] else None

    def ready_batches(self) -> int:
        return 2 * len(select.select([own.socket for own in self.workers], [], [], 0)[0])


class MoreWorkers:
    """For one loader. A prefetch of 0 leaves that as it is."""

    def __init__(self, guard: Guard, workers: int, prefetch: int = 0) -> None:
        self._guard, self._workers, self._prefetch = guard, workers, prefetch
        self._epochs = 0
        self.has_changed_loading = False

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        self._epochs += 1
        if isinstance(loader.dataset, torch.utils.data.IterableDataset):
            self._guard.step_aside("each worker would go through the whole of an IterableDataset")
        # With few batches in an epoch, starting the workers costs more than they win.
        is_short = operator.length_hint(loader, 1 << 30) < 2 * self._workers
        if self._guard.reason_to_stay_aside or is_short:
            return make()
        if loader.num_workers:
            return self._with_more_of_its_own(loader, make)
        iterator = make()
        if self._workers:
            iterator._dataset_fetcher = _LoadingAhead(iterator, self._workers, self._guard, self._epochs == 1)
            self.has_changed_loading = True
        return iterator

    def _with_more_of_its_own(self, loader: Any, make: Callable[[], Any]) -> Any:
        own = loader.num_workers, loader.prefetch_factor
        wanted = max(own[0], self._workers), max(own[1], self._prefetch)
        if wanted != own and (refusal := self._refusal_of_more(loader)):
            self._guard.step_aside(refusal)
        elif wanted != own:
            loader.num_workers, loader.prefetch_factor = wanted
            self.has_changed_loading = True
        try:
            return make()
        finally:
            loader.num_workers, loader.prefetch_factor = own

    def _refusal_of_more(self, loader: Any) -> str | None:
        """More workers draw indices earlier, and divide a dataset's state among other copies."""
        samplers = [loader.sampler, loader.batch_sampler, getattr(loader.batch_sampler, "sampler", None)]
        if not all(own is None or type(own).__module__.startswith("torch.utils.data") for own in samplers):
            return "its sampler is not one of torch's"
        if loader.worker_init_fn is not None or not getattr(loader, "in_order", True):
            return "its workers are set up by the script"
        fetcher = torch.utils.data._utils.fetch._MapDatasetFetcher(
            loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last
        )
        found = _Worker(
            fetcher, (own for sampler in [loader._index_sampler] for own in sampler), 0, self._epochs == 1
        ).take(120)
        return found if isinstance(found, str) else None


def add_workers(loader: Any, guard: Guard, workers: int, prefetch: int = 0) -> None:
    more, make = MoreWorkers(guard, workers, prefetch), loader._get_iterator
    loader._get_iterator = lambda: more.iterator_of(loader, make)
