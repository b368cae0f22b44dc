"""Evaluates every 4 steps: ops and FLOPs should be those of a training step (model called once, <=100% of
peak), and evaluation named as a cost.
"""

import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.Linear(512, 512))
opt = torch.optim.SGD(model.parameters(), 0.01)
x = torch.randn(256, 512)
for step in range(200):
    if step % 4 == 0:
        with torch.no_grad():
            for _ in range(40):
                model(x)
    opt.zero_grad()
    model(x).square().mean().backward()
    opt.step()
