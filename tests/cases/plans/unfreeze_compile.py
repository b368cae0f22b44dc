"""Under a plan with `compile`, a backbone that is unfrozen at step 50 should train, as in the plain
script.
"""

import sys

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone, self.head = torch.nn.Linear(8, 256), torch.nn.Linear(256, 1)

    def forward(self, x):
        h = self.backbone(x)
        for _ in range(8):
            h = h * 0.9 + h.abs() * 0.1 + 0.01
        return self.head(h)


torch.manual_seed(0)
model = Net()
model.backbone.requires_grad_(False)
opt = torch.optim.Adam(model.parameters(), 3e-3)
x = torch.randn(64, 8)
y = (2 * x[:, :1]).sin()
first = model.backbone.weight.clone()
if "own" in sys.argv:
    model.compile()
for step in range(250):
    if step == 50:
        model.backbone.requires_grad_(True)
    loss = (model(x) - y).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"loss {loss.item():.4f}, backbone moved by {(model.backbone.weight - first).norm():.4f}")
