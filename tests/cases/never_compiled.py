"""torch.compile(model).generate() calls the original module, so nothing is compiled and nothing speeds up."""

import torch
from torch import nn


class Sampler(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(64, 64)

    def forward(self, state):
        state = self.mix(state)
        return state * torch.sigmoid(state) + torch.sin(state) * 0.5

    def generate(self, state, count):
        for _ in range(count):
            state = self(state)
        return state


model = torch.compile(Sampler())
with torch.no_grad():
    model.generate(torch.randn(2048, 64), 5)
