"""A residual add and an RMS norm in Triton, for region 2a1d of the Llama sample:

fusescope replay llama.fusescope 2a1d -o mine.fusescope --provider mine=triton_rms_norm.py:region
"""

import torch
import triton
import triton.language as tl


@triton.jit
def add_and_norm(left, right, weight, total, scale, normed, width, block: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, block)
    inside, places = columns < width, row * width + columns
    values = tl.load(left + places, inside, 0.0).to(tl.float32) + tl.load(right + places, inside, 0.0).to(
        tl.float32
    )
    factor = tl.rsqrt(tl.sum(values * values) / width + 1e-6)
    tl.store(total + places, values, inside)
    tl.store(scale + row, factor)
    tl.store(normed + places, values * factor * tl.load(weight + columns, inside, 0.0).to(tl.float32), inside)


def region(left, right, weight):
    width = left.shape[-1]
    total, normed = torch.empty_like(left), torch.empty_like(left)
    scale = left.new_empty((*left.shape[:-1], 1), dtype=torch.float32)
    add_and_norm[(scale.numel(),)](
        left, right, weight, total, scale, normed, width, triton.next_power_of_2(width)
    )
    return total, scale, normed
