"""Scheduler, plateau, NaN guard, early stop, tied and frozen weights, EMA and GradScaler should end as in the
plain run.
"""

import copy
import math
import sys

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(
    nn.Embedding(50, 32), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 32), nn.Linear(32, 50, bias=False)
)
model[4].weight = model[0].weight
model[1].requires_grad_(False)
opt = getattr(torch.optim, sys.argv[1])(model.parameters(), 2e-3)
cosine = torch.optim.lr_scheduler.CosineAnnealingLR(opt, 500)
plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(opt, patience=60, factor=0.8)
scaler, ema, skipped, best, since = torch.amp.GradScaler("cpu", growth_interval=50), None, 0, math.inf, 0
for step in range(400):
    if step == 30:
        ema = copy.deepcopy(model)
    if step == 100:
        model[1].requires_grad_(True)
    x = torch.randint(50, (64,))
    loss = nn.functional.cross_entropy(model(x), (x * 7 + torch.randint(3, (64,))) % 50) * (
        math.nan if step % 90 == 89 else 1
    )
    opt.zero_grad()
    (loss if step % 2 else loss / 1).backward() if "noscaler" in sys.argv else scaler.scale(loss).backward()
    if "noscaler" in sys.argv and not math.isfinite(loss.item()):
        skipped += 1
        continue
    if "noscaler" not in sys.argv:
        scaler.unscale_(opt)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    opt.step() if "noscaler" in sys.argv else (scaler.step(opt), scaler.update())
    cosine.step()
    plateau.step(loss.item())
    best, since = (loss.item(), 0) if loss.item() < best else (best, since + 1)
    if since > 80:
        break
    for mean, own in zip(ema.parameters(), model.parameters(), strict=False) if ema else ():
        mean.data.lerp_(own.data, 0.01)
print(step, skipped, scaler.get_scale(), opt.param_groups[0]["lr"], loss.item(), ema(x).sum().item())
torch.save({"model": model.state_dict(), "ema": ema.state_dict(), "opt": opt.state_dict()}, sys.argv[2])
