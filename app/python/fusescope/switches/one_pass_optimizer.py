"""Clips gradients and steps a fused Adam or AdamW with Triton kernels that move less memory."""

import functools
import importlib.util
import weakref
from typing import Any

import torch

from fusescope.adapters.patching import replacing
from fusescope.switches.board import Script, Switch
from fusescope.watch.events import Listener

_CODE = """one_pass = OnePass({guard})
one_pass.take_steps_of(optimizer)
clip_grad_norm_ = one_pass.clip_grad_norm_  # Call this in place of torch.nn.utils.clip_grad_norm_."""


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda" or not importlib.util.find_spec("triton"):
        return "it needs a GPU and Triton"
    from fusescope.switches.guards.one_pass import OnePass

    return None if any(map(OnePass.can_step, script.optimizers)) else "the script has no plain Adam or AdamW"


class _Optimizers(Listener):
    def __init__(self, switch: Switch) -> None:
        from fusescope.switches.guards import one_pass

        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        self._note_change = functools.partial(switch.has_changed, _CODE, one_pass)
        self.one_pass = one_pass.OnePass(switch.guard)

    def optimizer_begins(self, optimizer: Any) -> None:
        if optimizer not in self._seen and self.one_pass.can_step(optimizer):
            self.one_pass.take_steps_of(optimizer)
            self._note_change()
        self._seen.add(optimizer)


def turn_on(switch: Switch) -> None:
    if not importlib.util.find_spec("triton"):
        switch.guard.step_aside("Triton is not installed")
        return
    switch.listen(optimizers := _Optimizers(switch))

    @functools.wraps(torch.nn.utils.clip_grad_norm_)
    def clip(*args: Any, **kwargs: Any) -> Any:
        return optimizers.one_pass.clip_grad_norm_(*args, **kwargs)

    switch.board.enter_context(replacing(torch.nn.utils, "clip_grad_norm_", clip))
