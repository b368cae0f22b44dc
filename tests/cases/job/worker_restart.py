"""Workers take 0.6 s to start, anew in each epoch of 30 steps. The remedy should be
persistent_workers=True.
"""

import os
import sys
import time

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
model = nn.Sequential(*[m for _ in range(4) for m in (nn.Linear(512, 512), nn.ReLU())], nn.Linear(512, 10))
opt = torch.optim.SGD(model.parameters(), lr=1e-3, fused=True)
x, y = torch.randn(256, 512), torch.randint(10, (256,))


def open_files(worker):
    time.sleep(0.6)


EPOCH = int(os.environ.get("EPOCH", 30))
data = torch.utils.data.TensorDataset(
    x.repeat(EPOCH, 1).view(EPOCH, 256, 512), y.repeat(EPOCH).view(EPOCH, 256)
)
loader = torch.utils.data.DataLoader(
    data, batch_size=None, num_workers=1, worker_init_fn=open_files, persistent_workers=FIXED
)
N, W = 150, EPOCH
for epoch in range(N // EPOCH):
    if epoch == 1:
        start = time.perf_counter()
    for a, b in loader:
        nn.functional.cross_entropy(model(a), b).backward()
        opt.step()
        opt.zero_grad()
print(f"mean step {(time.perf_counter() - start) / (N - W) * 1e3:.2f} ms")
