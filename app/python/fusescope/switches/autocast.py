"""Runs models under bfloat16 autocast, and hands their results back as float32."""

import functools
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from fusescope.adapters import dynamo
from fusescope.adapters.patching import Function
from fusescope.switches.board import Script, Switch

_CODE = 'model.forward = torch.autocast("cuda", torch.bfloat16)(model.forward)  # Its results are bfloat16.'


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda" or not torch.cuda.is_bf16_supported(including_emulation=False):
        return "it needs a GPU that has bfloat16"
    return None


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def turn_on(switch: Switch) -> None:
    def narrowed(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if torch.is_autocast_enabled("cuda"):
                return function(*args, **kwargs)
            switch.code = _CODE
            with torch.autocast("cuda", torch.bfloat16):
                return tree_map_only(torch.Tensor, _widened, function(*args, **kwargs))

        return dynamo.uncompiled(call)

    def compile_(model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(compile_, **options)
        compiled = switch.board.torch_compile(model, **options)
        if not isinstance(compiled, nn.Module):
            return narrowed(compiled)
        compiled.forward = narrowed(compiled.forward)
        return compiled

    switch.board.model_wrappers.append(narrowed)
    switch.board.enter_context(dynamo.replacing_compile(compile_))
