"""Logging a gradient's norm every 40 steps should work under the `compile` switch as it does without:
'done'.
"""

import torch
from torch import nn

net = nn.Sequential(
    nn.Linear(16, 16), nn.LayerNorm(16), nn.GELU(), nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 1)
)
opt, x = torch.optim.SGD(net.parameters(), 1e-2), torch.randn(8, 16)
for step in range(1, 50):
    loss = net(x).square().mean()
    if step % 40 == 0:
        print(torch.autograd.grad(loss, net[0].weight, retain_graph=True)[0].norm())
    loss.backward()
    opt.step()
    opt.zero_grad()
print("done")
