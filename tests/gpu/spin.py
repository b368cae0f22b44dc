"""Kernels whose duration or resources are known."""

import torch
import triton
import triton.language as tl


@triton.jit
def spin_kernel(done, duration_ns):
    start = tl.extra.cuda.globaltimer()
    now = start
    while now - start < duration_ns:
        now = tl.extra.cuda.globaltimer()
    tl.store(done, now - start)


def spinner(duration_us):
    """A function that launches one kernel, which waits that long on the GPU's own nanosecond clock."""
    done = torch.zeros(1, dtype=torch.int64, device="cuda")
    return lambda: spin_kernel[(1,)](done, round(duration_us * 1000), num_warps=1)


@triton.jit
def crowded_kernel(x, width: tl.constexpr):
    """Holds more values than one warp has registers for."""
    offsets = tl.arange(0, width)
    values = tl.load(x + offsets)
    tl.store(x + width + offsets, values / tl.sum(values))
