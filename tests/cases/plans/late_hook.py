"""Under a plan with `compile`, a hook that is registered after warm-up should run, as in the plain script."""

import sys

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.nn.Linear(8, 256), torch.nn.Linear(256, 1)

    def forward(self, x):
        h = self.a(x)
        for _ in range(8):
            h = h * 0.9 + h.abs() * 0.1 + 0.01
        return self.b(h)


torch.seed() if "unseeded" in sys.argv else torch.manual_seed(0)
model = Net()
opt = torch.optim.SGD(model.parameters(), 1e-3)
x = torch.randn(64, 8)
y = x[:, :1].sin()
keep, calls = (torch.arange(256) < 64).float(), []


def prune(module, args, out):
    calls.append(1)
    return out * keep


for step in range(150):
    if step == int(sys.argv[1]):
        model.a.register_forward_hook(prune)
    loss = (model(x) - y).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    f"hook calls {len(calls)}, loss {loss.item():.4f}, "
    f"pruned model's loss {(model.forward(x) - y).square().mean():.4f}"
)
