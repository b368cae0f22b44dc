"""torch's optimizers and gradient scaler."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from fusescope.adapters.patching import Function, Patch, replacing


def noting_creation(note: Callable[[], None]) -> Patch:
    create = torch.optim.Optimizer.__init__

    @functools.wraps(create)
    def init(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        note()
        create(optimizer, *args, **kwargs)

    return replacing(torch.optim.Optimizer, "__init__", init)


@contextlib.contextmanager
def noting_steps(after: Callable[[object], None]) -> Iterator[None]:
    """`after` gets the optimizer, and may undo this patch."""
    hook = torch.compiler.disable(lambda optimizer, *_: after(optimizer))
    with register_optimizer_step_post_hook(hook) as handle:
        # torch is iterating over these hooks when ours runs, and only the last may remove itself then.
        go_last = torch.compiler.disable(lambda *_: handle.hooks_dict_ref().move_to_end(handle.id))
        with register_optimizer_step_pre_hook(go_last):
            yield


@contextlib.contextmanager
def around_steps(before: Callable[[object], None], after: Callable[[], None]) -> Iterator[None]:
    with (
        register_optimizer_step_pre_hook(torch.compiler.disable(lambda optimizer, *_: before(optimizer))),
        register_optimizer_step_post_hook(torch.compiler.disable(lambda *_: after())),
    ):
        yield


def zero_grad_through(wrap: Callable[[Function], Function]) -> Patch:
    return replacing(torch.optim.Optimizer, "zero_grad", wrap(torch.optim.Optimizer.zero_grad))


def noting_scaled_steps(before: Callable[[], Any], after: Callable[[object, Any], None]) -> Patch:
    """`after` gets the optimizer and what `before` gave, whether or not the scaler let it step."""
    scale = torch.amp.GradScaler.step
    before, after = torch.compiler.disable(before), torch.compiler.disable(after)

    @functools.wraps(scale)
    def step(scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        noted = before()
        result = scale(scaler, optimizer, *args, **kwargs)
        after(optimizer, noted)
        return result

    return replacing(torch.amp.GradScaler, "step", step)
