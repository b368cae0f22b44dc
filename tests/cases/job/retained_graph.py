"""The state is never detached, so backward covers all earlier steps. The growth and retain_graph should be
named.
"""

import sys
import time

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
cell, head = nn.GRUCell(64, 256), nn.Linear(256, 1)
opt = torch.optim.SGD(head.parameters(), lr=1e-3, fused=True)
x, h = torch.randn(4, 32, 64), torch.zeros(32, 256)
N, W = 80, 5
for step in range(N):
    if step == W:
        start = time.perf_counter()
    for t in x:
        h = cell(t, h)
    head(h).square().mean().backward(retain_graph=not FIXED)
    opt.step()
    opt.zero_grad()
    if FIXED:
        h = h.detach()
print(f"mean step {(time.perf_counter() - start) / (N - W) * 1e3:.2f} ms")
