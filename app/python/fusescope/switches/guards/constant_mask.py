"""Takes from attention a mask that no input has a part in, if it is causal or hides nothing.

Libraries make such masks only while they are being compiled, and any mask rules out the fastest kernels.
"""

import operator
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import TorchDispatchMode

_MASK, _IS_CAUSAL = 3, 5  # Places among the arguments


def _is_ever_written(node: fx.Node) -> bool:
    """Whether the graph changes its value in place, through a view too."""
    value = node.meta.get("example_value")
    if not isinstance(value, torch.Tensor):
        return False
    # torch 2.10 traces `x[i] = y` without raising the version of x.
    assignments = node.graph.find_nodes(op="call_function", target=operator.setitem, sort=False)
    targets = (own.args[0].meta.get("example_value") for own in assignments)
    is_assigned_to = any(torch.is_tensor(own) and torch._C._is_alias_of(own, value) for own in targets)
    return is_assigned_to or value.is_inference() or value._version > 0


class _NotConstantError(Exception):
    pass


class _RefusingChance(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded in func.tags or "empty" in func.__name__:
            raise _NotConstantError
        return func(*args, **(kwargs or {}))


def _value_of(node: fx.Node, known: dict[fx.Node, Any]) -> Any:
    if node not in known:
        if node.op not in ("call_function", "call_method") or _is_ever_written(node):
            raise _NotConstantError
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), lambda operand: _value_of(operand, known))
        if node.op == "call_method":
            known[node] = getattr(args[0], node.target)(*args[1:], **kwargs)
        else:
            known[node] = node.target(*args, **kwargs)
    return known[node]


def _depends_on_inputs(mask: fx.Node) -> bool:
    waiting, seen = [mask], {mask}
    while waiting:
        waiting += (operands := [own for own in waiting.pop().all_input_nodes if own not in seen])
        seen.update(operands)
    return any(node.op == "placeholder" for node in seen)


def _kind_of(mask_node: fx.Node, scores: tuple[int, int]) -> str:
    if _depends_on_inputs(mask_node):
        return "other"
    try:
        with _RefusingChance():
            mask = _value_of(mask_node, {})
    except (_NotConstantError, RuntimeError):
        return "other"
    shown = mask if mask.dtype == torch.bool else mask == 0
    if shown.all():
        return "empty"
    hidden = ~mask if mask.dtype == torch.bool else mask <= torch.finfo(mask.dtype).min / 2
    causal = torch.ones(scores, dtype=torch.bool, device=mask.device).tril()
    return "causal" if (shown == causal).all() and (hidden != causal).all() else "other"


def _argument(node: fx.Node, place: int, name: str) -> Any:
    return node.args[place] if place < len(node.args) else node.kwargs.get(name)


def _set_argument(node: fx.Node, place: int, name: str, value: Any) -> None:
    if place < len(node.args):
        node.update_arg(place, value)
    else:
        node.update_kwarg(name, value)


def drop_constant_masks(graph: fx.Graph) -> bool:
    """Returns whether it has dropped any. Another mask or size makes Dynamo trace anew, so that is the
    guard.
    """
    kinds: dict[object, str] = {}
    for node in graph.find_nodes(op="call_function", target=torch.nn.functional.scaled_dot_product_attention):
        mask = _argument(node, _MASK, "attn_mask")
        if mask is None or _argument(node, _IS_CAUSAL, "is_causal"):
            continue
        rows, columns = (
            _argument(node, *own).meta["example_value"].shape[-2] for own in enumerate(("query", "key"))
        )
        if isinstance(rows, int) and isinstance(columns, int):
            kind = kinds[mask, rows, columns] = kinds.get((mask, rows, columns)) or _kind_of(
                mask, (rows, columns)
            )
            if kind != "other":
                _set_argument(node, _MASK, "attn_mask", None)
                _set_argument(node, _IS_CAUSAL, "is_causal", kind == "causal")
    return bool(set(kinds.values()) - {"other"})
