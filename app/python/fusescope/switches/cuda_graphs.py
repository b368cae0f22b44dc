"""Replays compiled graphs as CUDA graphs.

Each replay overwrites what the last one gave, so outputs and gradients are copied out of the graphs' memory.
"""

import sys
import weakref
from typing import Any

import torch
from torch import fx, nn

from fusescope.adapters import dynamo
from fusescope.adapters.patching import Function
from fusescope.switches.board import Script, Switch

_CODE = "torch._inductor.config.triton.cudagraphs = True  # Clone any output that you keep across steps."
_CODE_FOR_KEPT_GRADIENTS = f"""{_CODE}
for parameter in model.parameters():  # And call zero_grad(set_to_none=False), so that these stay.
    parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None"""


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    trees = sys.modules.get("torch._inductor.cudagraph_trees")
    if trees and trees.get_manager(script.device.index, create_if_none_exists=False):
        return "the script has them already"
    return None


def _copy_gradients_out(parameters: list[Any]) -> bool:
    exposed = [
        parameter
        for parameter in (reference() for reference in parameters)
        if parameter is not None
        and parameter.grad is not None
        and "is_copied_out" not in vars(parameter.grad)
    ]
    if exposed:
        with torch.no_grad():
            copies = torch._foreach_mul([parameter.grad for parameter in exposed], 1)
        for parameter, copy in zip(exposed, copies, strict=True):
            parameter.grad, copy.is_copied_out = copy, True
    return bool(exposed)


def turn_on(switch: Switch) -> None:
    # Of all graphs, since a call of one model also ends the life of another's gradients
    parameters: dict[int, Any] = {}

    def wrap(module: fx.GraphModule, inputs: list[Any], compiled: Function) -> Function:
        parameters.update((id(own), weakref.ref(own)) for own in inputs if isinstance(own, nn.Parameter))
        is_new = dynamo.outputs_with_own_memory(module)

        def call(*args: Any) -> Any:
            if _copy_gradients_out(list(parameters.values())):
                switch.code = _CODE_FOR_KEPT_GRADIENTS
            outputs = compiled(*args)
            with torch.enable_grad():
                return [own.clone() if new else own for own, new in zip(outputs, is_new, strict=True)]

        return call

    switch.board.add_inductor_options(switch, {"triton.cudagraphs": True}, _CODE)
    switch.board.graph_wrappers.append(wrap)
