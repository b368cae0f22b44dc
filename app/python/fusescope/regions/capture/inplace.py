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


def _is_view(node: Any) -> bool:
    return bool(getattr(node.target, "is_view", False))


def _is_update(node: Any) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def _path(node: Any) -> list[Any]:
    """The tensor whose memory `node` lies in, then the views that lead to it."""
    if _is_update(node):
        return _path(node.args[0])
    return [*_path(node.args[0]), (node.target, node.args[1:], node.kwargs)] if _is_view(node) else [node]


def _readers(node: Any) -> list[Any]:
    """The ops that touch a tensor's memory through any view of it."""
    aliases = [user for user in node.users if (_is_view(user) or _is_update(user)) and user.args[0] is node]
    return [user for user in node.users if not _is_view(user)] + [r for a in aliases for r in _readers(a)]


def _in_place_overload(target: Any) -> Any:
    if not isinstance(target, torch._ops.OpOverload) or target.namespace != "aten":
        return None
    overload = getattr(getattr(aten, f"{target._opname}_", None), target._overloadname, None)
    return overload if overload and torch.Tag.inplace_view not in overload.tags else None


def _can_overwrite(update: Any, copy: Any) -> bool:
    """Whether `update` may write over its first argument, which lies where `copy` will put the result."""
    old, new = update.args[0].meta["val"], update.meta["val"]
    base = _path(copy)[0]
    return (
        (old.dtype, str(old.shape)) == (new.dtype, str(new.shape))
        and not any(update < reader < copy for reader in _readers(base))
        and not any(reader.op == "output" or reader > copy for reader in _readers(update))
        and all(
            _path(other)[0] is not base or _path(other) == _path(copy) for other in update.all_input_nodes
        )
    )


def _move_into_place(version: Any, copy: Any) -> bool:
    """Rewrites the chain of ops that ends in `version` to work in the memory that `copy` writes."""
    if _path(version) == _path(copy):
        return True
    is_scatter = version.target in _VIEW_OF_SCATTER
    if not (is_scatter or _in_place_overload(version.target)) or not isinstance(version.args[0], fx.Node):
        return False
    if not _move_into_place(version.args[0], copy) or not _can_overwrite(version, copy):
        return False
    if not is_scatter:
        version.target = _in_place_overload(version.target)
        return True
    whole, part, *where = version.args
    with version.graph.inserting_before(version):
        view = version.graph.call_function(_VIEW_OF_SCATTER[version.target], (whole, *where), version.kwargs)
    view.meta = version.meta | {"val": part.meta["val"]}
    version.replace_all_uses_with(whole)
    version.target, version.args, version.kwargs = aten.copy_.default, (view, part), {}
    _fold(version)
    return True


def _erase(copy: Any) -> None:
    copy.replace_all_uses_with(copy.args[0])
    copy.graph.erase_node(copy)


def _fold(copy: Any) -> None:
    if _move_into_place(copy.args[1], copy):
        _erase(copy)


def restore_updates_in_place(module: fx.GraphModule) -> None:
    for copy in module.graph.find_nodes(op="call_function", target=aten.copy_.default):
        _fold(copy)
    for node in list(module.graph.nodes):
        if node.target is aten.copy_.default and _path(node.args[1]) == _path(node):
            _erase(node)
    module.recompile()
