"""`save` under a plan and `resume` without it should give the loss of a plain save and resume; `safetensors`
should save.
"""

import sys

import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.Conv2d(16, 8, 3))
opt, x = torch.optim.AdamW(net.parameters(), 1e-2), torch.randn(4, 8, 12, 12)
if sys.argv[1] == "resume":
    saved = torch.load("checkpoint.pt")
    net.load_state_dict(saved["net"])
    opt.load_state_dict(saved["opt"])
for _ in range(30):
    loss = (net(x) - x[..., 2:-2, 2:-2]).square().mean()
    loss.backward()
    opt.step()
    opt.zero_grad()
print(sys.argv[1], f"loss {loss.item():.5f}", "fused", opt.param_groups[0]["fused"])
if sys.argv[1] == "save":
    torch.save({"net": net.state_dict(), "opt": opt.state_dict()}, "checkpoint.pt")
if sys.argv[1] == "safetensors":
    from safetensors.torch import save_file

    save_file(net.state_dict(), "net.safetensors")
if sys.argv[1] == "vector":
    print(nn.utils.parameters_to_vector(net.parameters()).norm())
