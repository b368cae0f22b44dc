"""torch's optimizers and gradient scaler."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from fusescope.adapters.patching import Function, Patch, replacing


def after_creation(listener: Callable[[Any], None]) -> Patch:
    create = torch.optim.Optimizer.__init__

    @functools.wraps(create)
    def init(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        create(optimizer, *args, **kwargs)
        listener(optimizer)

    return replacing(torch.optim.Optimizer, "__init__", init)


def step_through(kind: type, wrap: Callable[[Function], Function]) -> Patch:
    """Inside the hooks that torch has put around the step, when the first of its kind was made."""
    step = torch.optim.Optimizer.profile_hook_step(wrap(kind.step.__wrapped__))  # type: ignore[attr-defined]
    step.hooked = True
    return replacing(kind, "step", step)


def before_steps(listener: Callable[[Any], None]) -> Patch:
    handle: Patch = register_optimizer_step_pre_hook(
        torch.compiler.disable(lambda optimizer, *_: listener(optimizer))
    )
    return handle


def fuse(optimizer: Any) -> None:
    """As if it had been made with fused=True. The fused kernels want all of a parameter's state like it."""
    for group in optimizer.param_groups:
        group.update(fused=True, foreach=False)
    for parameter, state in optimizer.state.items():
        for name, value in state.items():
            if name == "step":
                state[name] = torch.as_tensor(value, dtype=torch.float32, device=parameter.device)
            elif torch.is_tensor(value) and value.stride() != parameter.stride():
                state[name] = torch.empty_like(parameter).copy_(value)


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
        before_steps(before),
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
