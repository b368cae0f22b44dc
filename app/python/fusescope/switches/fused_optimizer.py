"""Steps Adam, AdamW and SGD with one kernel for all parameters."""

from typing import Any

import torch
from torch import nn

from fusescope.adapters import optimizers
from fusescope.switches.board import Script, Switch

_FUSIBLE = (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)


def _can_fuse(optimizer: Any) -> bool:
    groups = optimizer.param_groups
    return (
        type(optimizer) in _FUSIBLE
        and not any(group["fused"] or group["differentiable"] for group in groups)
        and all(
            type(own) in (nn.Parameter, torch.Tensor)
            and own.is_floating_point()
            and (own.is_cuda or own.is_cpu)
            and (own.grad is None or not own.grad.is_sparse)
            for group in groups
            for own in group["params"]
        )
    )


def obstacle(script: Script) -> str | None:
    if any(map(_can_fuse, script.optimizers)):
        return None
    return "the script has no Adam, AdamW or SGD that is not fused already"


def turn_on(switch: Switch) -> None:
    # At each step, since the script may load another state, or move its parameters, after it makes one.
    def before_step(optimizer: Any) -> None:
        if not optimizer.param_groups[-1].get("fused") and _can_fuse(optimizer):
            optimizers.fuse(optimizer)
            switch.code = (
                "for group in optimizer.param_groups:  # Or pass fused=True where you make it.\n"
                "    group.update(fused=True, foreach=False)"
            )

    switch.board.enter_context(optimizers.before_steps(before_step))
