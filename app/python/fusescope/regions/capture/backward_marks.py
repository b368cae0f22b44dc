"""Marks the backward of a graph's piece that runs eagerly, which has no compiled node to know it by."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fusescope.regions.capture.session import Session


def _mark(session: Session, node: Any) -> None:
    mark = session.marking()

    def begin(_: Any) -> None:
        mark.__enter__()

    def end(*_: Any) -> None:
        mark.__exit__(None, None, None)

    node.register_prehook(begin)
    node.register_hook(end)


def with_marked_backward(session: Session, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        first_node = torch.autograd._get_sequence_nr()
        results = function(*args)
        made = range(first_node, torch.autograd._get_sequence_nr()) if session.is_marking else range(0)
        waiting, seen = [getattr(own, "grad_fn", None) for own in tree_leaves(results)], set()
        while waiting:
            if (node := waiting.pop()) is not None and node not in seen and node._sequence_nr() in made:
                seen.add(node)
                _mark(session, node)
                waiting += [own for own, _ in node.next_functions]
        return results

    return call
