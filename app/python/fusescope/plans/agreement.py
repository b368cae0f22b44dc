"""Compares the results of a whole model, in which rounding has had many layers to grow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

_WIDE_TOLERANCE = 5e-3
_NARROW_TOLERANCE = 5e-2
# A gradient that should be 0, such as that of a key's bias, is all rounding.
_LEAST_SHARE_OF_TYPICAL = 0.1


class Disagreement(NamedTuple):
    largest: float
    failure: str | None


def _size(tensor: torch.Tensor) -> float:
    """The root mean square of its finite values."""
    values = tensor.detach().float().nan_to_num(0, 0, 0)
    return float(values.norm()) / math.sqrt(max(1, values.numel()))


def disagreement(
    actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor], is_narrow: bool = False
) -> Disagreement:
    """The largest error of any tensor, as a share of that tensor's size. `is_narrow` is for autocast."""
    if [(t.shape, t.dtype) for t in actual] != [(t.shape, t.dtype) for t in expected]:
        return Disagreement(math.inf, "their number, shapes or dtypes differ")
    is_narrow |= any(tensor.is_floating_point() and tensor.element_size() < 4 for tensor in expected)
    tolerance = _NARROW_TOLERANCE if is_narrow else _WIDE_TOLERANCE
    sizes = [_size(tensor) for tensor in expected]
    floor = max(_LEAST_SHARE_OF_TYPICAL * sorted(sizes or [0])[(len(sizes) - 1) // 2], 1e-30)
    errors = [
        _size(left.float() - right.float()) / max(size, floor)
        if torch.equal(left.isfinite(), right.isfinite())
        else math.inf
        for left, right, size in zip(actual, expected, sizes, strict=True)
    ]
    largest = max(errors, default=0)
    if largest <= tolerance:
        return Disagreement(largest, None)
    return Disagreement(
        largest,
        f"tensor {errors.index(largest)} is off by {largest:.2%} of its size, and {tolerance:.1%} is allowed",
    )
