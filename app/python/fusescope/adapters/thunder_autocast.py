"""Keeps Thunder from turning autocast on in the middle of a trace."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def _without_autocast(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        on_cpu, on_gpu = torch.is_autocast_enabled("cpu"), torch.is_autocast_enabled("cuda")
        torch.set_autocast_enabled("cpu", False)
        torch.set_autocast_enabled("cuda", False)
        try:
            return function(*args, **kwargs)
        finally:
            torch.set_autocast_enabled("cpu", on_cpu)
            torch.set_autocast_enabled("cuda", on_gpu)

    return call


def mend_thunders_autocast() -> None:
    """After each call, its own puts back the state from when it compiled. Later ops then get other dtypes."""
    from thunder.executors import torchex

    torchex.no_autocast = _without_autocast
