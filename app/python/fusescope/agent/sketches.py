"""Folds tensors into sketches, which core/tune/agreement.cpp compares."""

import functools

import torch

from fusescope.adapters.tensors import dtype_name
from fusescope.native import Json

_SUMS = 64
_CHUNK = 1 << 20  # Elements. A model that fills the GPU has no room for a whole copy.
_SHIFT_PER_CHUNK = 8191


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
    sums = torch.zeros(_SUMS + 2, dtype=torch.float64, device=flat.device)
    for index, chunk in enumerate(flat.split(_CHUNK)):
        wide = chunk.double()
        sums[_SUMS] += (~wide.isfinite()).sum()
        signs = _signs(flat.device).roll(index * _SHIFT_PER_CHUNK) if index else _signs(flat.device)
        signed = wide.nan_to_num(0, 0, 0) * signs[: len(wide)]
        sums[_SUMS + 1] += signed.square().sum()
        sums[:_SUMS] += torch.nn.functional.pad(signed, (0, -len(wide) % _SUMS)).view(-1, _SUMS).sum(0)
    *folded, not_finite, squares = sums.nan_to_num().tolist()
    return {
        "form": form,
        "count": len(flat),
        "not_finite": int(not_finite),
        "sums": folded,
        "norm": squares**0.5,
    }
