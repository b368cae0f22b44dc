"""Keeps a loader's own workers from one epoch to the next."""

import weakref
from collections.abc import Callable
from typing import Any

from fusescope.adapters.loaders import starts_workers_each_epoch
from fusescope.switches.board import Script, Switch
from fusescope.switches.guards import kept_workers
from fusescope.watch.events import Listener


def obstacle(script: Script) -> str | None:
    restarts = any(map(starts_workers_each_epoch, script.loaders))
    return None if restarts else "no DataLoader starts workers in each epoch"


class _Loaders(Listener):
    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._known: weakref.WeakKeyDictionary[Any, kept_workers.KeptWorkers] = weakref.WeakKeyDictionary()

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        if not starts_workers_each_epoch(loader):
            return make()
        guard = self._switch.guard_for(type(loader.dataset))
        self._switch.guards.add(guard)
        self._switch.has_changed("keep_workers(loader, {guard})", kept_workers)
        return self._known.setdefault(loader, kept_workers.KeptWorkers(guard)).iterator_of(loader, make)


def turn_on(switch: Switch) -> None:
    switch.listen(_Loaders(switch))
