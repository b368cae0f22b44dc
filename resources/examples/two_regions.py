"""A matmul between a reduction and some pointwise ops: two fusion regions."""

import torch


@torch.compile
def two_regions(x: torch.Tensor) -> torch.Tensor:
    y = (x * x).sum()
    z = x @ x
    return z.sin() + y.cos()


two_regions(torch.randn(16, 16, device="cuda" if torch.cuda.is_available() else "cpu"))
