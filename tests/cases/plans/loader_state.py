"""Under `loader workers`, each of these datasets should give what it gives in the plain script, or get no
workers.
"""

import sys
import time

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset


class Base(Dataset):
    def __init__(self):
        self.epoch, self.scale, self.rng, self.visits = 0, 1.0, np.random.default_rng(0), np.zeros(256, int)

    def __len__(self):
        return 256

    def __getitem__(self, i):
        time.sleep(0.001)
        return torch.full((4,), float(self.value(i)))


class LateNoise(Base):  # Augmentation starts after the first epoch.
    def value(self, i):
        return self.rng.normal() if self.epoch else i / 256


class Visits(Base):  # Each visit takes the next crop of a long clip.
    def value(self, i):
        self.visits[i] += 1
        return self.visits[i]


class Curriculum(Base):  # The loop changes it in mid-epoch.
    def value(self, i):
        return self.scale


class Stream(IterableDataset):
    def __iter__(self):
        return (torch.full((4,), i / 256) for i in range(256))


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Linear(16, 16))
opt = torch.optim.SGD(model.parameters(), 1e-4)
for name in sys.argv[1:]:
    data = globals()[name]()
    loader = DataLoader(data, batch_size=8)
    sums = []
    for data.epoch in range(4):
        sums.append(0.0)
        for n, x in enumerate(loader):
            loss = model(x).square().mean()
            opt.zero_grad()
            loss.backward()
            opt.step()
            sums[-1] += x[:, 0].sum().item()
            data.scale = 2.0 if n >= 10 else 1.0
    print(name, "workers", loader.num_workers, "sum of each epoch's data", [round(s, 2) for s in sums])
