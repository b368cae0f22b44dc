"""Stores the weights of 2-D convolutions as NHWC, which their results then follow."""

import torch
from torch import nn

from fusescope.switches.board import Switch


def turn_on(switch: Switch) -> None:
    def convert(module: nn.Module) -> None:
        weight = module._parameters.get("weight")
        if not isinstance(module, nn.Conv2d | nn.ConvTranspose2d) or type(weight) is not nn.Parameter:
            return
        converted = weight.data.to(memory_format=torch.channels_last)
        if converted.stride() != weight.stride():
            weight.data = converted
            if weight.grad is not None:
                weight.grad = weight.grad.to(memory_format=torch.channels_last)
            switch.code = "model.to(memory_format=torch.channels_last)"

    switch.board.on_module.append(convert)
