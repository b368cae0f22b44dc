"""Loading in the main process takes nearly all of each step (with gradient accumulation)."""

import time

import torch
from torch import nn


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 96

    def __getitem__(self, index):
        time.sleep(0.02)
        return torch.randn(512)


net = nn.Sequential(nn.Linear(512, 64), nn.GELU(), nn.Linear(64, 1))
opt = torch.optim.AdamW(net.parameters())
for number, batch in enumerate(torch.utils.data.DataLoader(Pictures(), batch_size=8), 1):
    net(batch).square().mean().backward()
    if number % 3 == 0:
        opt.step()
        opt.zero_grad()
