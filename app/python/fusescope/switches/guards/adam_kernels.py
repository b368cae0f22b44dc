"""Triton kernels that go over all of an optimizer's tensors in one launch, by a table of their addresses."""

from typing import Any

import torch
import triton
import triton.language as tl

KINDS = {
    torch.float64: tl.float64,
    torch.float32: tl.float32,
    torch.bfloat16: tl.bfloat16,
    torch.float16: tl.float16,
}
_BLOCK_ELEMENTS, _WARPS, _ROWS_PER_PROGRAM = 2048, 4, 128


@triton.jit
def _block_of(addresses: tl.tensor, start: tl.tensor, kind: tl.constexpr, size: tl.constexpr) -> tl.tensor:
    first = tl.multiple_of((tl.load(addresses).to(tl.pointer_type(kind)) + start), 16)
    return first + tl.arange(0, size)


@triton.jit
def _norms(
    gradients: tl.tensor,
    blocks: tl.tensor,
    norms: tl.tensor,
    kind: tl.constexpr,
    wide: tl.constexpr,
    size: tl.constexpr,
) -> None:
    own = blocks + 3 * tl.program_id(0)
    row, start, left = tl.load(own), tl.load(own + 1), tl.load(own + 2)
    places = _block_of(gradients + row, start, kind, size)
    if left >= size:  # noqa: SIM108  Only loads without a mask are made wide.
        values = tl.load(places)
    else:
        values = tl.load(places, tl.arange(0, size) < left, 0.0)
    tl.store(norms + tl.program_id(0), tl.sqrt(tl.sum(values.to(wide) * values.to(wide))))


@triton.jit
def _corrections(
    counts: tl.tensor, settings: tl.tensor, corrections: tl.tensor, rows: tl.tensor, size: tl.constexpr
) -> None:
    """For each weight: its next count, its step size, and what corrects its second moment."""
    row = tl.program_id(0) * size + tl.arange(0, size)
    is_there = row < rows
    count = tl.load(tl.load(counts + row, is_there).to(tl.pointer_type(tl.float32)), is_there, 0.0) + 1
    rate, first_beta, second_beta = tl.load(settings), tl.load(settings + 1), tl.load(settings + 2)
    steps = count.to(tl.float64)
    tl.store(corrections + 3 * row, steps, is_there)
    tl.store(corrections + 3 * row + 1, rate / (1 - tl.exp(steps * tl.log(first_beta))), is_there)
    tl.store(corrections + 3 * row + 2, tl.sqrt(1 - tl.exp(steps * tl.log(second_beta))), is_there)


@triton.jit
def _update(
    places: tl.tuple,
    mask: tl.tensor,
    settings: tl.tensor,
    corrections: tl.tensor,
    factor: tl.tensor,
    kind: tl.constexpr,
    wide: tl.constexpr,
) -> None:
    gradient, weight = tl.load(places[0], mask).to(wide), tl.load(places[1], mask).to(wide)
    first, second = tl.load(places[2], mask).to(wide), tl.load(places[3], mask).to(wide)
    first_beta, second_beta = tl.load(settings + 1), tl.load(settings + 2)
    if factor is not None:
        gradient = (gradient * tl.load(factor).to(wide)).to(kind).to(wide)
    penalty = tl.load(settings + 4).to(wide)
    gradient = tl.where(penalty == 0, gradient, gradient + penalty * weight)
    weight -= tl.load(settings + 5).to(wide) * weight
    first = first_beta.to(wide) * first + (1 - first_beta).to(wide) * gradient
    second = second_beta.to(wide) * second + (1 - second_beta).to(wide) * gradient * gradient
    spread = tl.sqrt(second) / tl.load(corrections + 2).to(wide) + tl.load(settings + 3).to(wide)
    tl.store(places[1], (weight - tl.load(corrections + 1).to(wide) * first / spread).to(kind), mask)
    tl.store(places[2], first.to(kind), mask)
    tl.store(places[3], second.to(kind), mask)


@triton.jit
def _adam(
    gradients: tl.tensor,
    others: tl.tensor,
    blocks: tl.tensor,
    settings: tl.tensor,
    corrections: tl.tensor,
    factor: tl.tensor,
    rows: tl.tensor,
    kind: tl.constexpr,
    wide: tl.constexpr,
    size: tl.constexpr,
) -> None:
    own = blocks + 3 * tl.program_id(0)
    row, start, left = tl.load(own), tl.load(own + 1), tl.load(own + 2)
    places = (
        _block_of(gradients + row, start, kind, size),
        _block_of(others + rows + row, start, kind, size),
        _block_of(others + 2 * rows + row, start, kind, size),
        _block_of(others + 3 * rows + row, start, kind, size),
    )
    if left >= size:
        _update(places, None, settings, corrections + 3 * row, factor, kind, wide)
    else:
        _update(places, tl.arange(0, size) < left, settings, corrections + 3 * row, factor, kind, wide)
    if start == 0:
        count = tl.load(others + row).to(tl.pointer_type(tl.float32))
        tl.store(count, tl.load(corrections + 3 * row).to(tl.float32))


class TensorTable:
    """For dense tensors of one of KINDS, on one device, whose addresses are multiples of 16."""

    def __init__(self, sizes: list[int], dtype: torch.dtype, device: torch.device) -> None:
        self._rows, self._device = len(sizes), device
        self._wide = torch.promote_types(dtype, torch.float32)
        self._options = {"kind": KINDS[dtype], "wide": KINDS[self._wide], "size": _BLOCK_ELEMENTS}
        self._sent: dict[str, tuple[list[Any], torch.Tensor]] = {}
        with torch.device("cpu"):
            elements = torch.tensor(sizes)
            counts = (elements + _BLOCK_ELEMENTS - 1).div(_BLOCK_ELEMENTS, rounding_mode="floor").clamp(min=1)
            rows = torch.repeat_interleave(counts)
            starts = (torch.arange(len(rows)) - (counts.cumsum(0) - counts)[rows]) * _BLOCK_ELEMENTS
        self._blocks = torch.stack([rows, starts, elements[rows] - starts], 1).to(device)

    def _on_device(self, name: str, values: list[Any], dtype: torch.dtype = torch.int64) -> torch.Tensor:
        if name not in self._sent or self._sent[name][0] != values:
            own = torch.tensor(values, dtype=dtype, device="cpu", pin_memory=self._blocks.is_cuda)
            self._sent[name] = values, own.to(self._device, non_blocking=True)
        return self._sent[name][1]

    def norm(self, gradients: list[int]) -> torch.Tensor:
        norms = torch.empty(len(self._blocks), dtype=self._wide, device=self._device)
        with torch.cuda.device_of(norms):
            addresses = self._on_device("gradients", gradients)
            _norms[(len(norms),)](addresses, self._blocks, norms, **self._options, num_warps=_WARPS)
        return torch.linalg.vector_norm(norms)

    def step(self, gradients: list[int], others: list[int], group: dict[str, Any], factor: Any) -> None:
        """`others` are the addresses of the counts, then those of the weights and of both moments."""
        rate, decay = group["lr"], group["weight_decay"]
        decays = (0, rate * decay) if group["decoupled_weight_decay"] else (decay, 0)
        settings = self._on_device("settings", [rate, *group["betas"], group["eps"], *decays], torch.float64)
        addresses = self._on_device("gradients", gradients), self._on_device("others", others)
        corrections = torch.empty(3 * self._rows, dtype=torch.float64, device=self._device)
        with torch.cuda.device_of(corrections):
            programs = triton.cdiv(self._rows, _ROWS_PER_PROGRAM)
            _corrections[(programs,)](addresses[1], settings, corrections, self._rows, _ROWS_PER_PROGRAM)
            arguments = *addresses, self._blocks, settings, corrections, factor, self._rows
            _adam[(len(self._blocks),)](*arguments, **self._options, num_warps=_WARPS)
