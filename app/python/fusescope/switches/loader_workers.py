"""Loads batches in worker processes, where that gives the same batches."""

import weakref
from collections.abc import Callable
from typing import Any

import torch

from fusescope.switches.board import Script, Switch
from fusescope.switches.guards import workers
from fusescope.watch.events import Listener


def obstacle(script: Script) -> str | None:
    if not script.loaders:
        return "the step uses no DataLoader"
    if all(isinstance(own.dataset, torch.utils.data.IterableDataset) for own in script.loaders):
        return "each worker would go through the whole of an IterableDataset"
    return None


class Loaders(Listener):
    """Each has a guard of its own, since the trials saw only those of the first steps."""

    def __init__(self, switch: Switch, count: int, prefetch: int) -> None:
        self._switch, self._count, self._prefetch = switch, count, prefetch
        self._known: weakref.WeakKeyDictionary[Any, workers.MoreWorkers] = weakref.WeakKeyDictionary()

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        guard = self._switch.guard_for(type(loader.dataset))
        if loader not in self._known:
            self._known[loader] = workers.MoreWorkers(guard, self._count, self._prefetch)
        iterator = self._known[loader].iterator_of(loader, make)
        if self._known[loader].has_changed_loading:
            prefetch = f", prefetch={self._prefetch}" * bool(self._prefetch)
            self._switch.has_changed(f"add_workers(loader, {{guard}}, {self._count}{prefetch})", workers)
            self._switch.guards.add(guard)
        return iterator


def turn_on(switch: Switch) -> None:
    switch.listen(Loaders(switch, int(switch.use), 0))
