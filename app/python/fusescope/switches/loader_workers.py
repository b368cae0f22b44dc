"""Loads batches in worker processes, where that gives the same batches."""

from typing import Any

from fusescope.adapters import loaders
from fusescope.switches.board import Script, Switch
from fusescope.switches.dataset_probe import why_workers_differ

_BATCHES_PER_WORKER = 2  # With fewer in an epoch, starting the workers costs more than they win.


def obstacle(script: Script) -> str | None:
    reasons = [why_workers_differ(loader) for loader in script.loaders]
    return None if None in reasons else next(iter(reasons), "the step uses no DataLoader")


def turn_on(switch: Switch) -> None:
    workers = int(switch.use)

    # Each loader is probed, since the trials saw only those of the first steps.
    def add_workers(loader: Any) -> None:
        if loader.num_workers >= workers or loaders.batches_in(loader) < _BATCHES_PER_WORKER * workers:
            return
        if reason := why_workers_differ(loader):
            name = type(loader.dataset).__name__
            switch.board.notice(f"The DataLoader of {name} gets no more workers: {reason}.")
        else:
            loaders.set_workers(loader, workers)
            switch.code = f"# Give the DataLoader num_workers={workers}."

    switch.board.on_loader.insert(0, add_workers)
