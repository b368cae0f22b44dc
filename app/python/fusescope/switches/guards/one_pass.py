"""Clips gradients and steps Adam with one read for their norm, and one pass for all the rest."""

import functools
import itertools
import operator
import weakref
from typing import Any

import torch
from torch import nn
from torch._C._dynamo.guards import TensorGuards

from fusescope.switches.guards.adam_kernels import KINDS, TensorTable
from fusescope.switches.guards.clip_arguments import are_usual
from fusescope.switches.guards.guard import Guard, first_line_of
from fusescope.switches.guards.late_scaling import LateScaling, are_only_reached_by_weights, unscaled_gradient
from fusescope.switches.guards.layouts import are_laid_out_alike

_MOST_TABLES = 64
_STATE_OF = operator.itemgetter("step", "exp_avg", "exp_avg_sq")


def _addresses(tensors: list[torch.Tensor]) -> list[int]:
    return list(map(torch.Tensor.data_ptr, tensors))


def _are_aligned(addresses: list[int]) -> bool:
    return functools.reduce(operator.or_, addresses) % 16 == 0


def _with_gradients(weights: list[torch.Tensor]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    gradients = list(map(unscaled_gradient, weights))
    are_there = [own is not None for own in gradients]
    return list(itertools.compress(weights, are_there)), list(itertools.compress(gradients, are_there))


def _table_of(gradients: list[torch.Tensor], others: list[torch.Tensor]) -> TensorTable | None:
    """`others` are none, or the counts, then the weights and both moments."""
    first, rows = gradients[0], len(gradients)
    fits = (
        first.dtype in KINDS
        and all(
            (own.dtype, own.device, own.requires_grad) == (first.dtype, first.device, False)
            for own in gradients
        )
        and all((own.dtype, own.device) == (torch.float32, first.device) for own in others[:rows])
        and all(are_laid_out_alike(own, *others[rows + row :: rows]) for row, own in enumerate(gradients))
    )
    return TensorTable([own.numel() for own in gradients], first.dtype, first.device) if fits else None


def _is_recorded() -> bool:
    return bool(torch.compiler.is_compiling() or torch._guards.TracingContext.try_get()) or (
        torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    )


class OnePass:
    """Whatever is unusual is left to torch."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._plain_clip = guard, torch.nn.utils.clip_grad_norm_
        self._tables: dict[Any, list[tuple[TensorGuards, TensorTable | None]]] = {}
        self.has_optimizer = False

    @staticmethod
    def can_step(optimizer: Any) -> bool:
        return type(optimizer) in (torch.optim.Adam, torch.optim.AdamW) and not any(
            group["amsgrad"] or group["maximize"] or "decoupled_weight_decay" not in group
            for group in optimizer.param_groups
        )

    def take_steps_of(self, optimizer: Any) -> None:
        """Those in which it is fused. It gathers each group's tensors there, and so finds none left."""
        self.has_optimizer, link = True, weakref.ref(optimizer)

        def step_or_gather(group: dict[str, Any], *lists: Any) -> Any:
            own: Any = link()
            return False if self._has_stepped(own, group) else type(own)._init_group(own, group, *lists)

        optimizer._init_group = torch.compiler.disable(step_or_gather)

    def _table_for(self, gradients: list[torch.Tensor], others: list[torch.Tensor]) -> TensorTable | None:
        tensors, device = gradients + others, gradients[0].device
        stream = device.type == "cuda" and torch.cuda.current_stream(device).cuda_stream
        known = self._tables.setdefault((len(gradients), len(others), stream), [])
        for forms, table in known:
            if forms.check(*tensors):
                return table
        if not all(
            type(own) in (torch.Tensor, nn.Parameter) and own.layout == torch.strided for own in tensors
        ):
            return None
        if sum(map(len, self._tables.values())) >= _MOST_TABLES:
            self._guard.step_aside("the weights that have gradients keep changing")
        forms = TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)
        known.append((forms, _table_of(gradients, others)))
        return known[-1][1]

    def _has_stepped(self, optimizer: Any, group: dict[str, Any]) -> bool:
        if (
            self._guard.reason_to_stay_aside
            or not group["fused"]
            or any(group[name] for name in ("amsgrad", "maximize", "differentiable"))
            or any(map(torch.is_tensor, (group["lr"], *group["betas"], group["eps"], group["weight_decay"])))
            or any(getattr(optimizer, name, None) is not None for name in ("grad_scale", "found_inf"))
            or _is_recorded()
        ):
            return False
        weights, gradients = _with_gradients(group["params"])
        # Tensors hash slowly.
        by_id = dict(zip(map(id, optimizer.state), optimizer.state.values(), strict=True))
        states: list[Any] = list(map(by_id.get, map(id, weights)))
        if not (weights and all(states)):  # torch makes the state in its first step.
            return False
        counts, first, second = zip(*map(_STATE_OF, states), strict=True)
        others = [*counts, *weights, *first, *second]
        if (table := self._table_for(gradients, others)) is None:
            return False
        addresses = _addresses(gradients), _addresses(others)
        if not all(map(_are_aligned, addresses)):
            return False
        if LateScaling.pending and not LateScaling.pending.weight_ids.issuperset(map(id, weights)):
            LateScaling.catch_up()
        factor = LateScaling.pending and LateScaling.pending.factor
        try:
            table.step(*addresses, group, factor)
        except Exception as error:  # Only its last launch changes anything.
            self._give_up(error)
            return False
        torch.autograd.graph.increment_version(weights)
        return True

    def _give_up(self, error: Exception) -> None:
        self._guard.step_aside(f"Triton failed ({first_line_of(error)})")

    def clip_grad_norm_(
        self, parameters: Any, max_norm: Any, norm_type: Any = 2.0, *args: Any, **kwargs: Any
    ) -> Any:
        is_usual = are_usual(max_norm, norm_type, args, kwargs)
        if is_usual and self.has_optimizer and not self._guard.reason_to_stay_aside and not _is_recorded():
            parameters = [parameters] if torch.is_tensor(parameters) else list(parameters)
            if (norm := self._clipped_norm(parameters, max_norm)) is not None:
                return norm
        return self._plain_clip(parameters, max_norm, norm_type, *args, **kwargs)

    @torch.compiler.disable
    def _clipped_norm(self, parameters: list[torch.Tensor], max_norm: float) -> torch.Tensor | None:
        LateScaling.catch_up()
        weights, gradients = _with_gradients(parameters)
        if not weights or (table := self._table_for(gradients, [])) is None:
            return None
        if not _are_aligned(addresses := _addresses(gradients)):
            return None
        try:
            norm = table.norm(addresses).to(gradients[0].dtype)
        except Exception as error:
            self._give_up(error)
            return None
        factor = (max_norm / (norm + 1e-6)).clamp(max=1.0)
        if are_only_reached_by_weights(weights, gradients):
            LateScaling(weights, factor)
        else:
            torch._foreach_mul_(gradients, factor)
        return norm
