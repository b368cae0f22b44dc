"""Every fifth step serialises and packs the weights. That should be named at its line, at its cost
averaged over steps.
"""

import io
import sys
import time
import zlib

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
model = nn.Sequential(*[m for _ in range(4) for m in (nn.Linear(512, 512), nn.ReLU())], nn.Linear(512, 10))
opt = torch.optim.SGD(model.parameters(), lr=1e-3, fused=True)
x, y = torch.randn(256, 512), torch.randint(10, (256,))
N, W = 65, 5
for step in range(N):
    if step == W:
        start = time.perf_counter()
    nn.functional.cross_entropy(model(x), y).backward()
    opt.step()
    opt.zero_grad()
    if step % 5 == 4 and not FIXED:
        torch.save(model.state_dict(), buffer := io.BytesIO())
        zlib.compress(buffer.getvalue())
print(f"mean step {(time.perf_counter() - start) / (N - W) * 1e3:.2f} ms")
