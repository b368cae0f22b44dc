"""torch's optimizers and gradient scaler."""

import contextlib
import functools
import sys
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


_MOST_FRAMES = 24
_STEP_CODE = torch.optim.Optimizer.profile_hook_step(lambda: None).__code__


def _is_within_own_step(optimizer: Any) -> bool:
    """A subclass that calls its parent's step runs the hooks twice."""
    if type(optimizer).__module__.startswith("torch.optim."):
        return False
    frame, depth, steps = sys._getframe(1), 0, 0
    while frame.f_back and (depth := depth + 1) < _MOST_FRAMES:
        steps += frame.f_code is _STEP_CODE and frame.f_locals["self"] is optimizer
        frame = frame.f_back
    return steps > 1


@contextlib.contextmanager
def around_steps(before: Callable[[Any], None], after: Callable[[Any], None]) -> Iterator[None]:
    """`after` may undo this patch."""

    def begin(optimizer: Any, *_: Any) -> None:
        # torch is iterating over these hooks when ours runs, and only the last may remove itself then.
        last.hooks_dict_ref().move_to_end(last.id)
        if not _is_within_own_step(optimizer):
            before(optimizer)

    def end(optimizer: Any, *_: Any) -> None:
        if not _is_within_own_step(optimizer):
            after(optimizer)

    with (
        register_optimizer_step_post_hook(torch.compiler.disable(end)) as last,
        register_optimizer_step_pre_hook(torch.compiler.disable(begin)),
    ):
        yield


def zero_grad_through(wrap: Callable[[Function], Function]) -> Patch:
    return replacing(torch.optim.Optimizer, "zero_grad", wrap(torch.optim.Optimizer.zero_grad))


def around_scaled_steps(around: Function) -> Patch:
    """`around` gets the scaler's step, the scaler, the optimizer and any other arguments."""
    return wrapping(torch.amp.GradScaler, "step", torch.compiler.disable(around, recursive=False))
