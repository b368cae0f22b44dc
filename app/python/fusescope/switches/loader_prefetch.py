"""Lets workers load further ahead, which evens out batches that take unequal times."""

from typing import Any

from fusescope.switches.board import Script, Switch
from fusescope.switches.dataset_probe import why_workers_differ


def obstacle(script: Script) -> str | None:
    reasons = [why_workers_differ(loader) for loader in script.loaders if loader.num_workers]
    return None if None in reasons else next(iter(reasons), "the script's DataLoader has no workers")


def turn_on(switch: Switch) -> None:
    def load_ahead(loader: Any) -> None:
        if loader.num_workers and loader.prefetch_factor < int(switch.use) and not why_workers_differ(loader):
            loader.prefetch_factor = int(switch.use)
            switch.code = f"# Give the DataLoader prefetch_factor={switch.use}."

    switch.board.on_loader.append(load_ahead)
