"""Trains a model under bfloat16 autocast, and hands its results back as float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.model import UsualCalls
from fusescope.switches.guards.output_links import OutputLinks


def _widened(results: Any) -> Any:
    """A copy of the logits is no part of the loss's graph, unless it is linked in."""
    narrow, form = tree_flatten(results)
    wide = [own.float() if getattr(own, "dtype", None) == torch.bfloat16 else own for own in narrow]
    places = [place for place, own in enumerate(narrow) if getattr(own, "grad_fn", None)]
    places.sort(key=lambda place: narrow[place].grad_fn._sequence_nr())
    sources = {
        place: [own for own in places[:count] if wide[own] is not narrow[own]]
        for count, place in enumerate(places)
    }
    if any(sources.values()):
        OutputLinks(lambda: narrow, sources).link(wide)
    return tree_unflatten(wide, form)


def under_autocast(guard: Guard, model: Any, plain: Callable[..., Any]) -> Callable[..., Any]:
    calls = UsualCalls(guard, model)
    weight = next(model.parameters(), None) if hasattr(model, "parameters") else None

    def call(*args: Any, **kwargs: Any) -> Any:
        if weight is not None and weight.dtype != torch.float32:
            guard.step_aside("the weights are not float32")
        if torch.is_autocast_enabled("cuda") or not calls.is_usual():
            return plain(*args, **kwargs)
        with torch.autocast("cuda", torch.bfloat16):
            return _widened(plain(*args, **kwargs))

    return call
