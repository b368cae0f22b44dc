"""Turns AOTAutograd's functional form of an update to an input back into an update in place.

`y = index_put(x, ...); x.copy_(y)` would charge eager, and the byte model, for two copies of all of `x` that
neither the script nor Inductor makes.
"""

from typing import Any

import torch
from torch import fx

aten = torch.ops.aten
_VIEW_OF_SCATTER = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}


def _is_view(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target.is_view


def _users_through_views(node: fx.Node) -> list[fx.Node]:
    return [
        found for user in node.users for found in (_users_through_views(user) if _is_view(user) else [user])
    ]


def _in_place_overload(target: Any) -> Any:
    if not isinstance(target, torch._ops.OpOverload) or target.namespace != "aten":
        return None
    packet = getattr(aten, f"{target._opname}_", None)
    overload = getattr(packet, target._overloadname, None)
    return overload if overload and torch.Tag.inplace_view not in overload.tags else None


def _same_kind(left: fx.Node, right: fx.Node) -> bool:
    old, new = left.meta.get("val"), right.meta.get("val")
    return old is not None and new is not None and old.dtype == new.dtype and str(old.shape) == str(new.shape)


def _fold(copy: fx.Node) -> None:
    target, update = copy.args[:2]
    if not isinstance(target, fx.Node) or not isinstance(update, fx.Node) or not update.args:
        return
    source = update.args[0]
    is_same_view = (
        _is_view(target) and getattr(source, "target", None) is target.target and source.args == target.args
    )  # type: ignore[union-attr]
    if not (source is target or is_same_view) or not _same_kind(update, source):  # type: ignore[arg-type]
        return
    base = target
    while _is_view(base):
        base = base.args[0]  # type: ignore[assignment]
    # The old values must not be needed again, nor the new ones leave the graph as a tensor of their own.
    if any(user > update and user is not copy for user in _users_through_views(base)):
        return
    if any(user.op == "output" for user in _users_through_views(update)):
        return
    if any(other is not source and _is_view(other) for other in update.all_input_nodes):
        return
    if update.target in _VIEW_OF_SCATTER and len(update.users) == 1:
        with copy.graph.inserting_before(update):
            view = copy.graph.call_function(
                _VIEW_OF_SCATTER[update.target], (target, *update.args[2:]), update.kwargs
            )
        view.meta = dict(update.meta)
        written = update.args[1]
        update.target, update.args, update.kwargs = aten.copy_.default, (view, written), {}
        copy.replace_all_uses_with(target)
        copy.graph.erase_node(copy)
        _fold(update)
    elif overload := _in_place_overload(update.target):
        update.target = overload
        copy.replace_all_uses_with(update)
        copy.graph.erase_node(copy)


def restore_updates_in_place(module: fx.GraphModule) -> None:
    for copy in module.graph.find_nodes(op="call_function", target=aten.copy_.default):
        _fold(copy)
    module.recompile()
