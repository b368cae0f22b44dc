"""Steps Adam, AdamW, SGD or Adagrad with one kernel for all parameters."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.layouts import are_laid_out_alike


class FusedSteps:
    """The optimizer is fused only during a step, so its settings and its state_dict are the script's own."""

    def __init__(self, optimizer: Any, guard: Guard) -> None:
        self._guard = guard
        self._form: Any = None
        self._obstacle: str | None = None
        self._settings: list[tuple[Any, dict[str, Any]]] = []
        optimizer.register_state_dict_post_hook(self._as_unfused)

    @staticmethod
    def can_fuse(optimizer: Any) -> bool:
        is_known = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)
        if type(optimizer) is torch.optim.Adagrad:  # torch fuses it only there.
            is_known = all(own.is_cpu for group in optimizer.param_groups for own in group["params"])
        return is_known and not any(
            group["fused"] or group["differentiable"] for group in optimizer.param_groups
        )

    def _obstacle_to(self, optimizer: Any) -> str | None:
        weights = [own for group in optimizer.param_groups for own in group["params"]]
        gradients = map(torch.Tensor.grad.__get__, weights)  # Unseen by a clipping that is put off
        try:
            layouts = [None if own is None else own.stride() for own in gradients]
        except RuntimeError:
            return "a gradient is sparse"
        form = id(optimizer.state), len(optimizer.state), weights[0].dtype, weights[0].device, layouts
        if form != self._form:  # The rest changes only with these, and takes longer to look at.
            self._form, self._obstacle = form, self._look_closer(optimizer)
        return self._obstacle

    def _look_closer(self, optimizer: Any) -> str | None:
        if not self.can_fuse(optimizer):
            return "the script has changed its settings"
        for group in optimizer.param_groups:
            weights = [own for own in group["params"] if own.grad is not None]
            states = [optimizer.state.get(own, {}) for own in weights]
            if len({own.get("momentum_buffer") is None for own in states}) > 1:
                return "only some weights have momentum yet"
            for weight, state in zip(weights, states, strict=True):
                tensors = [
                    weight.grad,
                    *(own for name, own in state.items() if name != "step" and own is not None),
                ]
                if (
                    type(weight) not in (nn.Parameter, torch.Tensor)
                    or not (weight.is_floating_point() and (weight.is_cuda or weight.is_cpu))
                    or not are_laid_out_alike(weight, *tensors)
                ):
                    return "a weight, its gradient and its state are not laid out alike"
        self._move_counts(optimizer, is_fused=True)
        return None

    @staticmethod
    def _count_as(count: Any, weight: torch.Tensor, group: dict[str, Any], is_fused: bool) -> torch.Tensor:
        """Where the optimizer itself would keep its count of steps, and in which type."""
        is_fused |= bool(group["fused"])
        is_wide = not is_fused and torch.get_default_dtype() == torch.float64
        device = weight.device if is_fused or group.get("capturable") else "cpu"
        return torch.as_tensor(count, dtype=torch.float64 if is_wide else torch.float32, device=device)

    def _move_counts(self, optimizer: Any, is_fused: bool) -> None:
        for group in optimizer.param_groups:
            for weight in group["params"]:
                if "step" in (state := optimizer.state.get(weight, {})):
                    state["step"] = self._count_as(state["step"], weight, group, is_fused)

    def _as_unfused(self, optimizer: Any, saved: dict[str, Any]) -> None:
        self.after_step(optimizer)
        for group, saved_group in zip(optimizer.param_groups, saved["param_groups"], strict=True):
            for weight, key in zip(group["params"], saved_group["params"], strict=True):
                if "step" in (state := saved["state"].get(key, {})):
                    saved["state"][key] = state | {
                        "step": self._count_as(state["step"], weight, group, False)
                    }

    def before_step(self, optimizer: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        self.after_step(optimizer)  # The last step may have failed.
        closure = args[1] if len(args) > 1 else (kwargs or {}).get("closure")
        if closure is None:
            self._fuse(optimizer)
            return None

        def closure_then_fuse() -> Any:  # It makes the gradients that have to be looked at.
            loss = closure()
            self._fuse(optimizer)
            return loss

        return args[:1], {"closure": closure_then_fuse}

    def _fuse(self, optimizer: Any) -> None:
        if obstacle := self._obstacle_to(optimizer):
            self._guard.say(f"leaves out the steps in which {obstacle}")
            self._move_counts(optimizer, is_fused=False)
            return
        self._settings = [
            (own, {"fused": own["fused"], "foreach": own["foreach"]}) for own in optimizer.param_groups
        ]
        for group in optimizer.param_groups:
            group.update(fused=True, foreach=False)

    def after_step(self, *_: Any) -> None:
        while self._settings:
            group, settings = self._settings.pop()
            group.update(settings)

    @contextlib.contextmanager
    def skipping_on_device(self, optimizer: Any) -> Iterator[None]:
        """Around a GradScaler's step, which then need not wait for the GPU. It always calls the optimizer."""
        is_watched = (
            len(optimizer._optimizer_step_pre_hooks) > 1 or len(optimizer._optimizer_step_post_hooks) > 1
        )
        is_watched |= "step" in vars(optimizer) and not hasattr(optimizer.step, "_wrapped_by_lr_sched")
        # A first step that is skipped would leave SGD's momentum uninitialized.
        lacks_momentum = any(
            own.grad is not None and own not in optimizer.state
            for group in optimizer.param_groups
            for own in (group["params"] if group.get("momentum") else ())
        )
        optimizer._step_supports_amp_scaling = not (
            is_watched or lacks_momentum or self._obstacle_to(optimizer)
        )
        try:
            yield
        finally:
            del optimizer._step_supports_amp_scaling


def fuse_steps(optimizer: Any, guard: Guard) -> FusedSteps:
    fused = FusedSteps(optimizer, guard)
    optimizer.register_step_pre_hook(fused.before_step)
    optimizer.register_step_post_hook(fused.after_step)
    return fused
