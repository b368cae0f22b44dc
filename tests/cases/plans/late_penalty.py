"""Under a plan with `compile`, a gradient penalty that starts at step 40 should train on, as in the plain
script.
"""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
opt = torch.optim.Adam(model.parameters(), 1e-3)
for step in range(60):
    x = torch.randn(16, 32, requires_grad=True)
    out = model(x)
    loss = out.square().mean()
    if step >= 40:
        loss = loss + torch.autograd.grad(out.sum(), x, create_graph=True)[0].square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print("finished", loss.item())
