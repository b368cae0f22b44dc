"""Lets cuDNN time its algorithms for each shape of convolution."""

import functools
from typing import Any

import torch

from fusescope.switches.board import Script, Switch, wrap_model
from fusescope.switches.guards import cudnn_autotuner, model


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    if torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled():
        return "the script asks for results that repeat exactly"
    return "the script has it already" if torch.backends.cudnn.benchmark else None


def turn_on(switch: Switch) -> None:
    def prepare(callee: Any) -> None:
        if switch.code or not torch.backends.cudnn.benchmark:
            wrap_model(callee, functools.partial(cudnn_autotuner.with_autotuner, switch.guard))
            switch.has_changed(
                "wrap_call(model, lambda plain: with_autotuner({guard}, plain))", model, cudnn_autotuner
            )

    switch.board.on_model.append(prepare)
