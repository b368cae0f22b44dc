"""A kernel of known duration."""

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
