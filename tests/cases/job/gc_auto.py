"""Python's own collector walks a large index every dozen or so steps. The pauses should be named, and be
in the step.
"""

import collections
import gc
import sys
import time

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
model = nn.Sequential(*[m for _ in range(4) for m in (nn.Linear(512, 512), nn.ReLU())], nn.Linear(512, 10))
opt = torch.optim.SGD(model.parameters(), lr=1e-3, fused=True)
x, y = torch.randn(256, 512), torch.randint(10, (256,))
gc.disable()
index = [[i] for i in range(600_000)]
gc.collect()
gc.enable()
if FIXED:
    gc.disable()
recent = collections.deque(maxlen=20)
N, W = 160, 5
for step in range(N):
    if step == W:
        start = time.perf_counter()
    recent.append([[i] for i in range(12_000)])
    nn.functional.cross_entropy(model(x), y).backward()
    opt.step()
    opt.zero_grad()
print(f"mean step {(time.perf_counter() - start) / (N - W) * 1e3:.2f} ms")
