"""Changes to a model that serve only to check values. The script is killed before it could save them."""

import random
import re

import numpy
import torch
from torch import nn

_DROPOUT_RATE = re.compile(r"drop(out|_?path|_prob|_rate)|pdrop|stochastic_depth", re.IGNORECASE)


def seed_everything() -> None:
    """So that a script without a seed gives the same weights and batches in each trial. Its own seed wins."""
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)


def switch_off_dropout(modules: list[nn.Module]) -> None:
    for module in modules:
        is_dropout = re.search("Drop|StochasticDepth", type(module).__name__)
        for name, value in list(vars(module).items()):
            if isinstance(value, float) and (_DROPOUT_RATE.search(name) or (is_dropout and name == "p")):
                setattr(module, name, 0.0)


@torch.no_grad()
def nudge_weights(modules: list[nn.Module], share: float) -> None:
    """By as much as rounding would. What follows from that shows how far right results can lie apart."""
    for weight in {own for module in modules for own in module.parameters(recurse=False)}:
        if weight.is_floating_point() and type(weight) is nn.Parameter and not weight.is_meta:
            generator = torch.Generator(weight.device).manual_seed(0)
            size = max(share, torch.finfo(weight.dtype).eps)
            weight.mul_(torch.empty_like(weight).uniform_(1 - size, 1 + size, generator=generator))
