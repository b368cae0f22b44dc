"""Gives convolutions their inputs as NHWC, which their results then follow. The weights stay as they are."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.model import UsualCalls, wrap_call


class _ChannelsLast(TorchFunctionMode):
    has_converted = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.conv2d, torch.conv_transpose2d) and args and args[0].dim() == 4:
            self.has_converted |= not args[0].is_contiguous(memory_format=torch.channels_last)
            args = args[0].contiguous(memory_format=torch.channels_last), *args[1:]
        elif func in (torch.Tensor.view, torch.Tensor.view_as) and self.has_converted:
            try:
                return func(*args, **(kwargs or {}))
            except RuntimeError:
                args = args[0].contiguous(), *args[1:]
        return func(*args, **(kwargs or {}))


def use_channels_last(model: nn.Module, guard: Guard) -> None:
    calls = UsualCalls(guard, model)

    def as_it_was(tensor: torch.Tensor) -> torch.Tensor:
        is_turned = tensor.dim() == 4 and tensor.is_contiguous(memory_format=torch.channels_last)
        return tensor.contiguous() if is_turned else tensor

    def wrap(plain: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if not calls.is_usual():
                return plain(*args, **kwargs)
            with _ChannelsLast() as mode:
                result = plain(*args, **kwargs)
            return tree_map_only(torch.Tensor, as_it_was, result) if mode.has_converted else result

        return call

    wrap_call(model, wrap)
