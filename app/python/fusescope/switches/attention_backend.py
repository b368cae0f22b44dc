"""Has scaled_dot_product_attention try one back end first. The others remain for what it cannot run."""

from typing import Any

import torch
from torch.nn.attention import sdpa_kernel

from fusescope.adapters.patching import replacing
from fusescope.plans.graphs import backends_from
from fusescope.switches.board import Script, Switch


def obstacle(script: Script) -> str | None:
    return None if script.device.type == "cuda" else "it needs a GPU"


def turn_on(switch: Switch) -> None:
    order = backends_from(switch.use)
    attend = torch.nn.functional.scaled_dot_product_attention

    def attend_in_order(*args: Any, **kwargs: Any) -> Any:
        with sdpa_kernel(order, set_priority=True):
            return attend(*args, **kwargs)

    switch.board.enter_context(
        replacing(torch.nn.functional, "scaled_dot_product_attention", attend_in_order)
    )
    switch.code = f"""from torch.nn.attention import SDPBackend, sdpa_kernel
attend_in_any_order = torch.nn.functional.scaled_dot_product_attention
def attend_in_order(*args, **kwargs):
    with sdpa_kernel([{", ".join(f"SDPBackend.{backend.name}" for backend in order)}], set_priority=True):
        return attend_in_any_order(*args, **kwargs)
torch.nn.functional.scaled_dot_product_attention = attend_in_order"""
