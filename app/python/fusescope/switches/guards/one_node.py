"""Gives any function a single node in autograd's graph, as torch.compile's have."""

from collections.abc import Callable
from typing import Any

import torch

from fusescope.switches.guards.rerun import gradients_of


class OneNode(torch.autograd.Function):
    """`OneNode.apply(function, *args)`. The function returns a list, and changes no input that has a
    gradient.
    """

    @staticmethod
    def forward(ctx: Any, function: Callable[..., Any], *args: Any) -> tuple[Any, ...]:
        needs = ctx.needs_input_grad[1:]
        ctx.inputs = [
            own.detach().requires_grad_() if need else own for own, need in zip(args, needs, strict=True)
        ]
        with torch.enable_grad():
            ctx.outputs = list(function(*ctx.inputs))
        results = [own.detach() if torch.is_tensor(own) else own for own in ctx.outputs]
        pairs = zip(results, ctx.outputs, strict=True)
        ctx.mark_non_differentiable(
            *(own for own, output in pairs if torch.is_tensor(own) and not output.requires_grad)
        )
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        inputs, outputs, ctx.inputs, ctx.outputs = ctx.inputs, ctx.outputs, None, None
        return None, *gradients_of(outputs, gradients, inputs, ctx.needs_input_grad[1:])
