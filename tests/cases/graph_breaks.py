"""Each layer branches on a .item(), which splits the compiled model into pieces."""

import torch
from torch import nn


class Guarded(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(32, 32)

    def forward(self, x):
        x = torch.relu(self.mix(x))
        if x.max().item() > 1e6:
            x = x / 1e6
        return x + 1


net = torch.compile(nn.Sequential(*(Guarded() for _ in range(6))))
with torch.no_grad():
    for _ in range(4):
        net(torch.randn(16, 32))
