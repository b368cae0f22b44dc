"""Takes from attention a mask that no input has a part in, if it is causal or hides nothing.

Libraries make such masks only while they are being compiled, and any mask rules out the fastest kernels.
"""

from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import TorchDispatchMode

from fusescope.adapters import dynamo
from fusescope.plans.graphs import attention_calls, example_of
from fusescope.switches.board import Switch

_MASK, _IS_CAUSAL = 3, 5  # Places among the arguments

_CODE = """attend = torch.nn.functional.scaled_dot_product_attention
def attend_without_mask(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **others):
    # Right only while every mask {meaning}: pass no padding mask.
    return attend(query, key, value, None, dropout_p, {is_causal}, **others)
torch.nn.functional.scaled_dot_product_attention = attend_without_mask"""
_CODES = {
    frozenset({"causal"}): _CODE.format(meaning="is causal", is_causal="is_causal or attn_mask is not None"),
    frozenset({"empty"}): _CODE.format(meaning="hides nothing", is_causal="is_causal"),
}
_CODE_FOR_MIXED_MASKS = "# Give attention is_causal=True for a causal mask, and no mask that hides nothing."


class _NotConstantError(Exception):
    pass


class _RefusingChance(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded in func.tags or "empty" in func.__name__:
            raise _NotConstantError
        return func(*args, **(kwargs or {}))


def _value_of(node: fx.Node, known: dict[fx.Node, Any]) -> Any:
    if node not in known:
        if node.op not in ("call_function", "call_method") or dynamo.is_ever_written(node):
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


def turn_on(switch: Switch) -> None:
    kinds_met: set[str] = set()

    def drop_masks(module: fx.GraphModule) -> None:
        kinds: dict[object, str] = {}
        for node in attention_calls(module):
            mask = _argument(node, _MASK, "attn_mask")
            if mask is None:
                continue
            rows, columns = (
                example_of(_argument(node, *own)).shape[-2] for own in enumerate(("query", "key"))
            )
            kind = "other"
            if (
                isinstance(rows, int)
                and isinstance(columns, int)
                and not _argument(node, _IS_CAUSAL, "is_causal")
            ):
                kind = kinds.get((mask, rows, columns)) or _kind_of(mask, (rows, columns))
                kinds[mask, rows, columns] = kind
            kinds_met.add(kind)
            if kind != "other":
                _set_argument(node, _MASK, "attn_mask", None)
                _set_argument(node, _IS_CAUSAL, "is_causal", kind == "causal")
        module.recompile()
        if kinds_met - {"other"}:
            switch.code = _CODES.get(frozenset(kinds_met), _CODE_FOR_MIXED_MASKS)

    switch.board.graph_passes.append(drop_masks)
