"""The copy sweep's Triton kernel."""

from typing import Any

import torch
import triton
import triton.language as tl

_BLOCK_ELEMENTS = 512


@triton.jit
def _copy_blocks(to: tl.tensor, source: tl.tensor, elements: tl.tensor, block: tl.constexpr):  # type: ignore[no-untyped-def]  # noqa: ANN202
    offsets = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    inside = offsets < elements
    tl.store(to + offsets, tl.load(source + offsets, mask=inside), mask=inside)


def triton_copy(to: torch.Tensor, source: torch.Tensor) -> None:
    kernel: Any = _copy_blocks[(triton.cdiv(source.numel(), _BLOCK_ELEMENTS),)]
    kernel(to, source, source.numel(), _BLOCK_ELEMENTS)
