"""torch.compile, for clip_grad_norm_."""

from typing import Any

import torch

from fusescope.adapters.patching import replacing
from fusescope.switches.board import Script, Switch

_CODE = """clip = torch.compile(torch.nn.utils.clip_grad_norm_, options={"triton.cudagraphs": False})
torch.nn.utils.clip_grad_norm_ = lambda weights, *args, **kwargs: clip(list(weights), *args, **kwargs)"""


def obstacle(_: Script) -> str | None:
    return (
        "torch.compile cannot trace clip_grad_norm_ before torch 2.11" if torch.__version__ < "2.11" else None
    )


def turn_on(switch: Switch) -> None:
    compiled = switch.board.compile_plainly(torch.nn.utils.clip_grad_norm_)

    def clip(parameters: Any, *args: Any, **kwargs: Any) -> Any:
        switch.code = _CODE
        return compiled(parameters if torch.is_tensor(parameters) else list(parameters), *args, **kwargs)

    switch.board.enter_context(replacing(torch.nn.utils, "clip_grad_norm_", clip))
