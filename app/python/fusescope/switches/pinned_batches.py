"""Has a DataLoader put its batches in page-locked memory, from which the GPU copies faster."""

from typing import Any

from fusescope.switches.board import Script, Switch


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    return "the step has no DataLoader without it" if all(own.pin_memory for own in script.loaders) else None


def turn_on(switch: Switch) -> None:
    def pin(loader: Any) -> None:
        if not loader.pin_memory:
            loader.pin_memory = True
            switch.code = "# Give the DataLoader pin_memory=True."

    switch.board.on_loader.append(pin)
