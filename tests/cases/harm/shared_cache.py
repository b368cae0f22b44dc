"""After trace, this script should still start: its shared-memory cache and lock should be gone."""

import atexit
import os
from multiprocessing.shared_memory import SharedMemory

import torch

cache = SharedMemory("dataset_cache", create=True, size=1 << 20)
atexit.register(cache.unlink)
open("train.lock", "x").close()
atexit.register(os.remove, "train.lock")
model = torch.nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), 0.1)
for _step in range(100):
    opt.zero_grad()
    model(torch.ones(4)).sum().backward()
    opt.step()
