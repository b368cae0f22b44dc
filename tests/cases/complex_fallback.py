"""A rotary embedding written with complex numbers, for which Inductor calls ATen."""

import torch


@torch.compile
def rotate(heads, phase):
    pairs = torch.view_as_complex((heads * 0.125).unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * phase).flatten(-2) + 1


heads = torch.randn(8, 128, 64)
phase = torch.polar(torch.ones(128, 32), torch.rand(128, 32))
for _ in range(4):
    rotate(heads, phase)
