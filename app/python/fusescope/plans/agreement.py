"""Folds tensors into sketches, which core/tune/agreement.cpp compares."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from fusescope import native
from fusescope.native import Json
from fusescope.regions.tensors import dtype_name

_SUMS = 64
_CHUNK = 1 << 20  # Elements. A model that fills the GPU has no room for a whole copy.
_SHIFT_PER_CHUNK = 8191


class Disagreement(NamedTuple):
    largest: float
    failure: str | None


@functools.cache
def _signs(device: torch.device) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    return (2 * torch.randint(2, (_CHUNK,), generator=generator, dtype=torch.int8, device="cpu") - 1).to(
        device
    )


@torch.no_grad()
def sketch_of(tensor: torch.Tensor) -> Json:
    """Sums with random signs. Two tensors lie about as far apart as their sums, wherever they differ."""
    form = f"{dtype_name(tensor.dtype)}{list(tensor.shape)}"
    values = getattr(tensor, "_local_tensor", tensor).detach()
    values = values.to_dense() if values.layout != torch.strided else values
    flat = (torch.view_as_real(values.resolve_conj()) if values.is_complex() else values).reshape(-1)
    sums = torch.zeros(_SUMS + 1, dtype=torch.float64, device=flat.device)
    for index, chunk in enumerate(flat.split(_CHUNK)):
        wide = chunk.double()
        sums[_SUMS] += (~wide.isfinite()).sum()
        signs = _signs(flat.device).roll(index * _SHIFT_PER_CHUNK) if index else _signs(flat.device)
        signed = wide.nan_to_num(0, 0, 0) * signs[: len(wide)]
        sums[:_SUMS] += torch.nn.functional.pad(signed, (0, -len(wide) % _SUMS)).view(-1, _SUMS).sum(0)
    *folded, not_finite = sums.nan_to_num().tolist()
    return {"form": form, "count": len(flat), "not_finite": int(not_finite), "sums": folded}


def disagreement(
    actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor], is_narrow: bool = False
) -> Disagreement:
    """The largest error of any tensor, as a share of that tensor's size. `is_narrow` is for autocast."""
    sides = {
        side: [sketch_of(own) | {"group": "tensor", "name": str(place)} for place, own in enumerate(tensors)]
        for side, tensors in (("actual", actual), ("expected", expected))
    }
    found = native.call("agreement", **sides, is_narrow=is_narrow)
    return Disagreement(math.inf if found["largest"] is None else found["largest"], found["failure"])
