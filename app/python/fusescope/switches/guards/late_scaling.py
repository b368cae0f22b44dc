"""Puts off the scaling of clipped gradients until somebody looks at one. Usually nobody does."""

import functools
import sys
import types
import weakref
from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import nn

unscaled_gradient, _set_gradient = torch.Tensor.grad.__get__, torch.Tensor.grad.__set__


def _weights_being_dropped(caller: types.FrameType) -> Iterable[torch.Tensor]:
    """Those whose gradients torch's zero_grad is about to set to None."""
    place = caller.f_globals.get("__name__"), caller.f_code.co_name
    if place == ("torch.optim.optimizer", "zero_grad") and caller.f_locals["set_to_none"]:
        return [own for group in caller.f_locals["self"].param_groups for own in group["params"]]
    if place == ("torch.nn.modules.module", "zero_grad") and caller.f_locals["set_to_none"]:
        return list(caller.f_locals["self"].parameters())
    return ()


def _holder_counts(gradients: list[torch.Tensor], kept_storages: set[int]) -> set[tuple[int, int, int]]:
    """A CUDA graph keeps its results for the next replay, which is no look at them."""
    counts = set()
    for own in gradients:
        storage = own.untyped_storage()
        is_kept = hasattr(storage, "lender") or storage._cdata in kept_storages
        counts.add(
            (sys.getrefcount(own), own._use_count(), torch._C._storage_Use_Count(storage._cdata) - is_kept)
        )
    return counts


def _storages_of_torchs_replays(device: torch.device) -> set[int]:
    trees = sys.modules.get("torch._inductor.cudagraph_trees")
    manager = trees and device.type == "cuda" and trees.get_manager(device.index, create_if_none_exists=False)
    node = getattr(manager, "current_node", None)
    outputs = getattr(node, "cached_tensor_outputs", ())
    return {own.untyped_storage()._cdata for own in outputs if own is not None}


def _holder_counts_if_alone() -> set[tuple[int, int, int]]:
    weight = torch.empty(1, device="cpu")
    weight.grad = torch.empty(1, device="cpu")
    return _holder_counts([weight.grad], set())


def are_only_reached_by_weights(weights: list[torch.Tensor], gradients: list[torch.Tensor]) -> bool:
    """`gradients` must be the caller's only reference to them."""
    counts = _holder_counts(gradients, _storages_of_torchs_replays(gradients[0].device))
    return set(map(type, weights)) == {nn.Parameter} and counts == _holder_counts_if_alone()


class LateScaling:
    """While one is pending, it watches both ways to a gradient: a weight's attribute, and backward."""

    pending: ClassVar["LateScaling | None"] = None

    def __init__(self, weights: list[torch.Tensor], factor: torch.Tensor) -> None:
        self.factor, self.weight_ids = factor, set(map(id, weights))
        self._weights = list(map(weakref.ref, weights))
        self._stream = torch.cuda.current_stream(factor.device) if factor.is_cuda else None
        LateScaling.catch_up()
        LateScaling.pending = self
        nn.Parameter.grad = nn.Parameter._grad = property(self._read, self._write, self._write)
        if getattr(torch.autograd._engine_run_backward, "func", None) is not _backward:
            torch.autograd._engine_run_backward = functools.partial(
                _backward, torch.autograd._engine_run_backward
            )

    @staticmethod
    def catch_up() -> None:
        if (own := LateScaling.pending) is None:
            return
        LateScaling.pending = None
        del nn.Parameter.grad, nn.Parameter._grad
        found = (unscaled_gradient(weight) for link in own._weights if (weight := link()) is not None)
        if gradients := [gradient for gradient in found if gradient is not None]:
            with torch.no_grad():
                with torch.cuda.stream(own._stream):
                    torch._foreach_mul_(gradients, own.factor)
                if own._stream:
                    torch.cuda.current_stream(own.factor.device).wait_stream(own._stream)

    def _read(self, weight: torch.Tensor) -> Any:
        for own in _weights_being_dropped(sys._getframe(1)):
            _set_gradient(own, None)
        self.catch_up()
        return unscaled_gradient(weight)

    def _write(self, weight: torch.Tensor, gradient: Any = None) -> None:
        if gradient is not None:
            self.catch_up()
        _set_gradient(weight, gradient)


def _backward(run_backward: Any, *args: Any, **kwargs: Any) -> Any:
    LateScaling.catch_up()
    return run_backward(*args, **kwargs)
