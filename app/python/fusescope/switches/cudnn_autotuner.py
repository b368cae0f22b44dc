"""Lets cuDNN time its algorithms for each shape of convolution."""

import torch

from fusescope.switches.board import Script, Switch


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    if torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled():
        return "the script asks for results that repeat exactly"
    return "the script has it already" if torch.backends.cudnn.benchmark else None


def turn_on(switch: Switch) -> None:
    torch.backends.cudnn.benchmark = True
    switch.code = "torch.backends.cudnn.benchmark = True"
