"""Sets the switch `one-pass optimizer` against torch's own clipping and fused Adam.

    python one_pass_cases.py DEVICE DTYPE

It prints, for each habit of a script, in how many steps no gradient had to be scaled in memory.
"""

import sys
from unittest import mock

import torch
from torch import nn

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.one_pass import OnePass

DEVICE, DTYPE = sys.argv[1], getattr(torch, sys.argv[2])
SHAPES = [(), (0,), (3,), (64, 64), (4097,), (5, 3, 7, 2)]
STEPS = 4
# What a script does before clipping, between that and the step, and after the step
HABITS = {
    "plain": (None, None, None),
    "holds a gradient": (lambda weights: weights[3].grad, None, None),
    "holds a view": (lambda weights: weights[3].grad.detach()[0], None, None),
    "reads a gradient": (None, lambda weights: weights[3].grad.clone(), None),
    "replaces a gradient": (
        None,
        lambda weights: setattr(weights[2], "grad", torch.ones_like(weights[2])),
        None,
    ),
    "goes backward": (None, lambda weights: weights[2].sum().backward(), None),
    "compiles a reader": (None, torch.compile(lambda weights: weights[3].grad * 2, backend="eager"), None),
    "reads late": (None, None, lambda weights: weights[3].grad.clone()),
    "changes data": (None, None, lambda weights: setattr(weights[3], "data", weights[3].data.clone())),
}


def training(kind, habit, one_pass):
    torch.manual_seed(0)
    weights = [nn.Parameter(torch.randn(shape, device=DEVICE, dtype=DTYPE)) for shape in SHAPES]
    weights[-1].data = weights[-1].data.contiguous(memory_format=torch.channels_last)
    groups = [{"params": weights[:1], "weight_decay": 0, "betas": (0.0, 0.9)}, {"params": weights[1:]}]
    optimizer = kind(groups, 0.1, weight_decay=0.1, eps=0.1, fused=True)
    clip = one_pass.clip_grad_norm_ if one_pass else nn.utils.clip_grad_norm_
    if one_pass:
        one_pass.take_steps_of(optimizer)
    before, between, after = (own or (lambda _: None) for own in habit)
    seen = []
    for step in range(STEPS):
        optimizer.param_groups[1]["lr"] *= 0.9
        sum((own * torch.randn_like(own)).sum() for own in weights).backward()
        seen += [before(weights), clip(weights, 1000 if step == 2 else 10), between(weights)]
        optimizer.step()
        seen.append(after(weights))
        (optimizer if step % 2 else nn.ParameterList(weights)).zero_grad()
    return seen, weights, optimizer.state_dict()["state"]


for name, habit in HABITS.items():
    for kind in (torch.optim.AdamW, torch.optim.Adam) if name == "plain" else (torch.optim.AdamW,):
        guard = Guard("It")
        expected = training(kind, habit, None)
        with mock.patch("torch._foreach_mul_", wraps=torch._foreach_mul_) as scaling:
            found = training(kind, habit, OnePass(guard))
        tolerance = 8 * torch.finfo(DTYPE).eps
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
        assert guard.reason_to_stay_aside is None
    print(f"{name}: {STEPS - scaling.call_count}")
