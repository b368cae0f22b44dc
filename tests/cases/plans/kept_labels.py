"""With `ulimit -n 1024`, an evaluation that keeps its labels should work under `loader workers` as without:
'1500 batches'.
"""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

data = TensorDataset(torch.randn(3000, 4), torch.randn(3000, 1))
net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), 1e-3)
for x, y in DataLoader(data, 50):
    (net(x) - y).square().mean().backward()
    opt.step()
    opt.zero_grad()
labels = [y for _, y in DataLoader(data, 2)]
print(len(labels), "batches")
