"""The dropout-off and nudged starts of tune's check should never reach model.pt: its dropout should
stay 0.5.
"""

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.drop, self.b = torch.nn.Linear(8, 256), torch.nn.Dropout(0.5), torch.nn.Linear(256, 1)

    def forward(self, x):
        h = self.drop(self.a(x))
        for _ in range(12):
            h = h * 0.9 + h.abs() * 0.1 + 0.01
        return self.b(h)


torch.manual_seed(0)
model = Net()
opt = torch.optim.SGD(model.parameters(), 1e-3)
x = torch.randn(2048, 8)
y = x[:, :1]
for _epoch in range(200):  # Full-batch training, so an epoch is one step.
    loss = (model(x) - y).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    torch.save(model, "model.pt")
