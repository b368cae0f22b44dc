"""torch.compile, for clip_grad_norm_."""

import functools
from typing import Any

import torch

from fusescope.adapters.patching import replacing
from fusescope.switches.board import Switch
from fusescope.switches.guards import clipping

_CODE = "clip_grad_norm_ = CompiledClipping({guard})  # Call this in place of torch.nn.utils.clip_grad_norm_."


def turn_on(switch: Switch) -> None:
    compiled = clipping.CompiledClipping(switch.guard)

    @functools.wraps(torch.nn.utils.clip_grad_norm_)
    def clip(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling():
            switch.has_changed(_CODE, clipping)
        return compiled(*args, **kwargs)

    switch.board.enter_context(replacing(torch.nn.utils, "clip_grad_norm_", clip))
