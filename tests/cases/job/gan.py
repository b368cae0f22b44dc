"""Two optimizers, no torch.compile: `record` should not say "What torch.compile returns is never called";
`trace` should give all of g's backward to g.
"""

import torch
from torch import nn

g = nn.Sequential(nn.Linear(512, 512), nn.Tanh(), nn.Linear(512, 512))
d = nn.Sequential(nn.Linear(512, 64), nn.Tanh(), nn.Linear(64, 1))
od, og = torch.optim.SGD(d.parameters(), 0.01), torch.optim.SGD(g.parameters(), 0.01)
bce = nn.BCEWithLogitsLoss()
for _ in range(200):
    fake = g(torch.randn(512, 512))
    d.zero_grad()
    bce(d(fake.detach()), torch.zeros(512, 1)).backward()
    od.step()
    g.zero_grad()
    bce(d(fake), torch.ones(512, 1)).backward()
    og.step()
