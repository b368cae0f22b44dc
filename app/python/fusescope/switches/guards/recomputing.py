"""Lets a model's first layers keep only their inputs, and run again in backward as they ran in forward."""

import contextlib
import copy
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.layer_calls import Forwards, replace_forwards
from fusescope.switches.guards.layers import layers_of

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_CONSTANTS = (torch.Tensor, torch.dtype, torch.device, int, float, str, type(None))


def _is_constant(value: Any) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, _CONSTANTS)


def _is_cache(value: Any) -> bool:
    return type(value).__name__.endswith("Cache")


class _LayerState:
    """Its attributes and buffers, and the random numbers that checkpoint leaves alone."""

    def __init__(self, layer: nn.Module, is_copy: bool) -> None:
        self._random = random.getstate(), numpy.random.get_state()
        self._attributes = {own: dict(vars(own)) for own in layer.modules()}
        for attributes in self._attributes.values() if is_copy else ():
            attributes |= {
                name: copy.copy(own)
                for name, own in attributes.items()
                if isinstance(own, list | dict | set) and not name.endswith(("hooks", "_kwargs", "_called"))
            }
            attributes["_buffers"] = {
                name: own if own is None else own.clone() for name, own in attributes["_buffers"].items()
            }

    def restore(self) -> None:
        random.setstate(self._random[0])
        numpy.random.set_state(self._random[1])
        for module, attributes in self._attributes.items():
            vars(module).clear()
            vars(module).update(attributes)


@contextlib.contextmanager
def _as_it_was(layer: nn.Module, then: _LayerState) -> Iterator[None]:
    """Whatever the second run changes, such as a batch norm's statistics, is thrown away."""
    now = _LayerState(layer, is_copy=False)
    try:
        then.restore()
        _LayerState(layer, is_copy=True).restore()  # There may be a third.
        yield
    finally:
        now.restore()


def _recomputed(layer: nn.Module, guard: Guard) -> Callable[..., Any]:
    forward, has_buffers = type(layer).forward.__get__(layer), next(layer.buffers(), None) is not None

    def eagerly(*args: Any, **kwargs: Any) -> Any:
        # The model has made any cache for this call, so the layer reads from it only what it writes itself.
        again = [None if _is_cache(own) else own for own in (*args, *kwargs.values())]
        if not _is_constant(tuple(again)):
            guard.say("leaves out a layer that could change its arguments")
            return forward(*args, **kwargs)
        state, names, first_run = _LayerState(layer, is_copy=True), list(kwargs), [(args, kwargs)]

        def run(*values: Any) -> Any:
            if first_run:
                own_args, own_kwargs = first_run.pop()
                return forward(*own_args, **own_kwargs)
            count = len(values) - len(names)
            with _as_it_was(layer, state):
                return forward(*values[:count], **dict(zip(names, values[count:], strict=True)))

        return checkpoint(run, *again, use_reentrant=False)

    uncompiled = torch.compiler.disable(eagerly)

    def call(*args: Any, **kwargs: Any) -> Any:
        if not torch.is_grad_enabled():
            return forward(*args, **kwargs)
        if not torch.compiler.is_compiling():
            return uncompiled(*args, **kwargs)
        if has_buffers or not _is_constant((*args, *kwargs.values())):
            return forward(*args, **kwargs)
        return checkpoint(forward, *args, use_reentrant=False, **kwargs)

    return call


def recompute_layers(model: nn.Module, count: int | None, guard: Guard) -> bool:
    """All of them, without a `count`. Returns whether the model has any."""
    made: Forwards = {}

    def choose(arguments: tuple[Any, ...]) -> Forwards:
        nonlocal made
        if any(map(_is_cache, arguments)) or any(
            getattr(nn.modules.module, f"_global{own}") for own in _HOOKS
        ):
            guard.say("leaves out the calls that continue a cache, or that global hooks look at")
            return {}
        layers = []
        for layer in layers_of(model)[:count]:
            if any(getattr(own, kind) for own in list(layer.modules())[1:] for kind in _HOOKS):
                guard.say("leaves out the layers with hooks inside, which would run twice")
            else:
                layers.append(layer)
        made = {own: made.get(own) or _recomputed(own, guard) for own in layers}
        return made

    replace_forwards(model, guard, choose)
    return bool(layers_of(model))
