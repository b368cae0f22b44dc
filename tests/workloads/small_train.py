"""A small training loop with attention, in two graphs. Its arguments: a name for its layer, and steps."""

import sys

import torch
from torch import nn
from torch.nn import functional


class Model(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.name = name
        self.add_module(name, nn.Linear(128, 128))

    def forward(self, x):
        x = getattr(self, self.name)(x)
        x = x * torch.sigmoid(x) + x.cos()
        torch._dynamo.graph_break()
        return functional.scaled_dot_product_attention(x, x, x).tanh().square().mean()


torch.manual_seed(0)
with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
    model, batch = Model(sys.argv[1] if sys.argv[1:] else "layer"), torch.randn(4, 4, 128, 128)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(int(sys.argv[2]) if sys.argv[2:] else 4):
    loss = model(batch)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"loss {loss.item():.7f}")
