"""Lets a loader's own workers load further ahead, which evens out batches that take unequal times."""

from fusescope.switches.board import Script, Switch
from fusescope.switches.loader_workers import Loaders


def obstacle(script: Script) -> str | None:
    return (
        None if any(own.num_workers for own in script.loaders) else "the script's DataLoader has no workers"
    )


def turn_on(switch: Switch) -> None:
    switch.listen(Loaders(switch, 0, int(switch.use)))
