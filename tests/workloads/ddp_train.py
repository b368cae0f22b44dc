"""Trains under DistributedDataParallel, started by torchrun. It knows nothing about any profiler."""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--compile", action="store_true")
args = parser.parse_args()

gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
device = f"cuda:{int(os.environ['LOCAL_RANK']) % gpus}" if gpus else "cpu"
if gpus:
    torch.cuda.set_device(device)
# NCCL refuses two ranks on one GPU.
backend = "nccl" if gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1)) else "gloo"
dist.init_process_group(backend)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(64, 8192, bias=False), nn.Linear(8192, 64, bias=False)

    def forward(self, x):
        scale = x.abs() + 1
        dist.all_reduce(scale)
        hidden = self.up(x / scale.sqrt()).tanh()
        # The last rank alone does this.
        return self.down(hidden).cos() if dist.get_rank() == dist.get_world_size() - 1 else self.down(hidden)


model = nn.parallel.DistributedDataParallel(Model().to(device), bucket_cap_mb=1 if args.compile else 0.5)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
run = torch.compile(model) if args.compile else model
try:
    for step in range(100):
        run(torch.randn(32, 64, device=device)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"rank {dist.get_rank()} step {step}")
finally:
    dist.barrier()
    dist.destroy_process_group()
