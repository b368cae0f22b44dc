"""A subclass that calls super().step(), beside a plain AdamW: the step should read about 20 ms."""

import time

import torch
from torch import nn


class Clipped(torch.optim.AdamW):
    def step(self):
        nn.utils.clip_grad_norm_(self.param_groups[0]["params"], 1.0)
        return super().step()


net, x = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)), torch.randn(4, 8)
first, second = Clipped(net[0].parameters()), torch.optim.AdamW(net[1].parameters())
for _ in range(200):
    time.sleep(0.02)
    net(x).sum().backward()
    first.step()
    second.step()
    net.zero_grad()
