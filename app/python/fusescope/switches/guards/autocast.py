"""Trains a model under bfloat16 autocast, and hands its results back as float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.model import UsualCalls


def under_autocast(guard: Guard, model: Any, plain: Callable[..., Any]) -> Callable[..., Any]:
    calls = UsualCalls(guard, model)
    weight = next(model.parameters(), None) if hasattr(model, "parameters") else None

    def widened(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.float() if tensor.dtype == torch.bfloat16 else tensor

    def call(*args: Any, **kwargs: Any) -> Any:
        if weight is not None and weight.dtype != torch.float32:
            guard.step_aside("the weights are not float32")
        if torch.is_autocast_enabled("cuda") or not calls.is_usual():
            return plain(*args, **kwargs)
        with torch.autocast("cuda", torch.bfloat16):
            return tree_map_only(torch.Tensor, widened, plain(*args, **kwargs))

    return call
