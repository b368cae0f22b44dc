"""Finds the layers of a model."""

import collections
from typing import Any

from torch import nn


def layers_of(module: nn.Module) -> list[nn.Module]:
    """The outermost modules that have a number for a name, and modules of their own."""
    layers = []
    for name, child in module.named_children():
        is_callable = type(child).forward is not nn.Module.forward
        layers += [child] if name.isdigit() and child._modules and is_callable else layers_of(child)
    return layers


def equal_layers(model: nn.Module) -> dict[Any, list[nn.Module]]:
    """By their class and the shapes of their weights, if there are several of that kind."""
    kinds = collections.defaultdict(list)
    for layer in layers_of(model):
        weights = list(layer.parameters())
        if weights and not any(map(nn.parameter.is_lazy, weights)):
            kinds[type(layer), tuple(own.shape for own in weights)].append(layer)
    return {kind: layers for kind, layers in kinds.items() if len(layers) > 1}
