"""Changes how a model is called, in a way that its copies and checkpoints do not take along."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from fusescope.switches.guards.guard import Guard


def wrap_call(model: nn.Module, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """Where Module.compile puts its function, or torch.compile its own."""
    if hasattr(model, "_orig_mod"):
        model.forward = wrap(model.forward)
    else:
        model._compiled_call_impl = wrap(model._compiled_call_impl or model._call_impl)


class UsualCalls:
    """Tells the calls that `tune` has tried from those that it may never have seen."""

    def __init__(self, guard: Guard, model: Any = None) -> None:
        """With `model`, new hooks and modules count too, since they would meet other tensors."""
        self._guard, self._model = guard, model
        self._has_trained = False
        self._hooks_made = RemovableHandle.next_id
        self._modules = list(model.modules()) if isinstance(model, nn.Module) else []
        self._children = [dict(own._modules) for own in self._modules]
        self._hooks = self._all_hooks()

    def _all_hooks(self) -> set[int]:
        kinds = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
        hooks = [getattr(own, kind) for own in self._modules for kind in kinds]
        return set().union(*hooks, *(getattr(nn.modules.module, f"_global{kind}") for kind in kinds))

    def is_usual(self) -> bool:
        if (
            self._guard.reason_to_stay_aside
            or torch.compiler.is_compiling()
            or torch.jit.is_tracing()
            or torch.fx._symbolic_trace.is_fx_symbolic_tracing()
            or torch._C._functorch.peek_interpreter_stack() is not None
            or torch.autograd.forward_ad._current_level >= 0
        ):
            return False
        if self._modules:
            has_new_hooks = (
                self._hooks_made != RemovableHandle.next_id and not self._all_hooks() <= self._hooks
            )
            self._hooks_made = RemovableHandle.next_id
            if has_new_hooks or [own._modules for own in self._modules] != self._children:
                self._guard.step_aside("the model has new hooks or modules")
                return False
        self._has_trained |= torch.is_grad_enabled()
        if self._has_trained and not torch.is_grad_enabled():
            self._guard.say("leaves out the calls without gradients, such as evaluation")
            return False
        return True
