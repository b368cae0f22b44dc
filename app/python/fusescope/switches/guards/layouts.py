"""Tells whether a kernel may go over several tensors as over flat memory."""

from typing import Any

import torch


def _layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    steps = (step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1)
    return tensor.dtype, tensor.device, tensor.shape, *steps


def are_laid_out_alike(first: torch.Tensor, *others: torch.Tensor) -> bool:
    return (
        not any(own.is_sparse for own in (first, *others))
        and all(_layout_of(own) == _layout_of(first) for own in others)
        and (first.is_contiguous() or torch._prims_common.is_non_overlapping_and_dense_or_false(first))
    )
