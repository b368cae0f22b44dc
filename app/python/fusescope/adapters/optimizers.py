"""torch's optimizers and gradient scaler."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from fusescope.adapters.patching import Function, Patch, replacing, wrapping


def after_creation(listener: Callable[[Any], None]) -> Patch:
    create = torch.optim.Optimizer.__init__

    @functools.wraps(create)
    def init(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        create(optimizer, *args, **kwargs)
        listener(optimizer)

    return replacing(torch.optim.Optimizer, "__init__", init)


@contextlib.contextmanager
def around_steps(before: Callable[[Any], None], after: Callable[[Any], None]) -> Iterator[None]:
    """`after` may undo this patch."""

    def begin(optimizer: Any, *_: Any) -> None:
        # torch is iterating over these hooks when ours runs, and only the last may remove itself then.
        last.hooks_dict_ref().move_to_end(last.id)
        before(optimizer)

    with (
        register_optimizer_step_post_hook(torch.compiler.disable(lambda own, *_: after(own))) as last,
        register_optimizer_step_pre_hook(torch.compiler.disable(begin)),
    ):
        yield


def zero_grad_through(wrap: Callable[[Function], Function]) -> Patch:
    return replacing(torch.optim.Optimizer, "zero_grad", wrap(torch.optim.Optimizer.zero_grad))


def around_scaled_steps(around: Function) -> Patch:
    """`around` gets the scaler's step, the scaler, the optimizer and any other arguments."""
    return wrapping(torch.amp.GradScaler, "step", torch.compiler.disable(around, recursive=False))
