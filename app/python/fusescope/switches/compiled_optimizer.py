"""torch.compile, for the step of one of torch's optimizers that has no fused form."""

from typing import Any

import torch

from fusescope.adapters import optimizers
from fusescope.switches.board import Script, Switch


def _can_compile(optimizer: Any) -> bool:
    """torch tests these under Dynamo. LBFGS calls the model from its step."""
    return (
        type(optimizer).__module__.startswith("torch.optim")
        and not isinstance(optimizer, torch.optim.LBFGS | torch.optim.SparseAdam)
        and "fused" not in optimizer.defaults
    )


def obstacle(script: Script) -> str | None:
    if any(map(_can_compile, script.optimizers)):
        return None
    return "it is for those of torch's optimizers that have no fused form"


def turn_on(switch: Switch) -> None:
    compiled_kinds: set[type] = set()

    def created(optimizer: Any) -> None:
        if _can_compile(optimizer) and type(optimizer) not in compiled_kinds:
            compiled_kinds.add(type(optimizer))
            switch.board.enter_context(optimizers.step_through(type(optimizer), switch.board.compile_plainly))
            switch.code = (
                'optimizer.step = torch.compile(optimizer.step, options={"triton.cudagraphs": False})'
            )

    switch.board.enter_context(optimizers.after_creation(created))
