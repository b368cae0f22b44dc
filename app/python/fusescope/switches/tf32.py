"""Runs float32 matmuls on tensor cores, which keep 10 bits of each input's mantissa."""

import torch

from fusescope.switches.board import Script, Switch


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    return "the script has it already" if torch.backends.cuda.matmul.fp32_precision == "tf32" else None


def turn_on(switch: Switch) -> None:
    torch.set_float32_matmul_precision("high")
    switch.has_changed('torch.set_float32_matmul_precision("high")')
