"""Runs an eager model's 2-D convolutions on NHWC tensors. Inductor chooses that layout by itself."""

from typing import Any

from torch import nn

from fusescope.switches.board import Switch, is_compiled
from fusescope.switches.guards import channels_last


def turn_on(switch: Switch) -> None:
    def prepare(model: Any) -> None:
        is_eager = not is_compiled(model) and not {"compile", "compilers"} & switch.board.switches.keys()
        if is_eager and any(isinstance(own, nn.Conv2d | nn.ConvTranspose2d) for own in model.modules()):
            channels_last.use_channels_last(model, switch.guard)
            switch.has_changed("use_channels_last(model, {guard})", channels_last)

    switch.board.on_model.append(prepare)
