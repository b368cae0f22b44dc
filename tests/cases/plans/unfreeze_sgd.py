"""Under `fused optimizer`, unfreezing the backbone at step 50 should train on, as in the plain script."""

import torch

torch.manual_seed(0)
backbone, head = torch.nn.Linear(16, 16), torch.nn.Sequential(*[torch.nn.Linear(16, 16) for _ in range(80)])
model = torch.nn.Sequential(backbone, head)
backbone.requires_grad_(False)
opt = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
for step in range(100):
    if step == 50:
        backbone.requires_grad_(True)
    loss = model(torch.randn(4, 16)).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print("finished", loss.item())
