"""Loads six epochs with workers of the loader's own. Each case changes something between or within them.

It prints the batches, and then in how many processes they were loaded.
"""

import itertools
import os
import random
import sys

import numpy
import torch

OFFSETS = [0] * 2000


class Plain(torch.utils.data.Dataset):
    def __init__(self):
        self.labels, self.gain = torch.arange(8), 1

    def __len__(self):
        return 8

    def __getitem__(self, index):
        noise = torch.rand(()).item() + random.random() + numpy.random.rand()
        value = self.labels[index] * self.gain + OFFSETS[1001] + float(os.environ.get("SHIFT", 0)) + noise
        return value + torch.utils.data.get_worker_info().seed % 7, os.getpid()

    def change(self, epoch, loader):
        pass


class Relabelled(Plain):
    def change(self, epoch, loader):
        self.labels.numpy()[3] += epoch == 2


class Global(Plain):
    def change(self, epoch, loader):
        OFFSETS[1001] += epoch == 2


class Environment(Plain):
    def change(self, epoch, loader):
        os.environ["SHIFT"] = str(epoch // 3)


class Curriculum(Plain):
    def change(self, epoch, loader):
        self.gain += 1


class CountingLate(Plain):
    def __getitem__(self, index):
        self.gain += index == 5
        return super().__getitem__(index)


class Peeking(Plain):
    def change(self, epoch, loader):
        print(next(iter(loader))[0].tolist())


for name in sys.argv[1:]:
    torch.manual_seed(0)
    data = globals()[name]()
    loader = torch.utils.data.DataLoader(data, 2, shuffle=True, num_workers=2)
    processes, spent = set(), iter(())
    for epoch in range(6):
        batches = iter(loader)
        for values, pids in itertools.chain(spent, batches):
            print(values.tolist())
            processes |= set(pids.tolist())
        spent = batches
        data.change(epoch, loader)
    print(name, len(processes), file=sys.stderr)
