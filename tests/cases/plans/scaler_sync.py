"""Under the `fused optimizer` switch, GradScaler should make no .item() call, as with fused=True (pass
`fused`).
"""

import sys

import torch
from torch import nn

net, x = nn.Linear(8, 8), torch.randn(4, 8)
opt, scaler = (
    torch.optim.AdamW(net.parameters(), fused="fused" in sys.argv or None),
    torch.amp.GradScaler("cpu"),
)
waits, decide = [], scaler._maybe_opt_step  # This is the method that calls found_inf.item().
scaler._maybe_opt_step = lambda *args, **kwargs: waits.append(1) or decide(*args, **kwargs)
for _ in range(10):
    scaler.scale(net(x).sum()).backward()
    scaler.step(opt)
    scaler.update()
    opt.zero_grad()
print("fused", opt.param_groups[0]["fused"], "waits", len(waits))
