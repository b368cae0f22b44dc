"""Trains models under bfloat16 autocast."""

import functools
from typing import Any

import torch

from fusescope.switches.board import Script, Switch, wrap_model
from fusescope.switches.guards import autocast


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda" or not torch.cuda.is_bf16_supported(including_emulation=False):
        return "it needs a GPU that has bfloat16"
    return None


def turn_on(switch: Switch) -> None:
    def prepare(model: Any) -> None:
        if not torch.is_autocast_enabled("cuda") and torch.cuda.is_initialized():
            wrap_model(model, functools.partial(autocast.under_autocast, switch.guard, model))
            switch.has_changed(
                "wrap_call(model, lambda plain: under_autocast({guard}, model, plain))", autocast
            )

    switch.board.on_model.append(prepare)
