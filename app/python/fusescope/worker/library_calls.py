"""Finds the ATen ops that compiled code still calls, since their kernels are in no partition."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fusescope import native
from fusescope.native import Json
from fusescope.regions.aten import written_arguments
from fusescope.regions.tensors import Layouts


class _Watcher(TorchDispatchMode):
    def __init__(self, run_op: Callable[..., Any]) -> None:
        super().__init__()
        self._run_op = run_op

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._run_op(func, args, kwargs or {})


def _accesses_of(overload: Any, args: Any, kwargs: Json, result: Any) -> list[Json]:
    layouts = Layouts()
    values: dict[int, Json] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [describe(item) for item in value]
        if not isinstance(value, torch.Tensor):
            return value if isinstance(value, int) else None
        values.setdefault(id(value), {"name": f"operand {len(values)}", "tensor": layouts.of(value)})
        return {"ref": values[id(value)]["name"]}

    written = [
        tensor for tensor in tree_leaves(written_arguments(overload, args, kwargs)) if tensor is not None
    ]
    op = {
        "target": str(overload),
        "args": describe(args),
        "kwargs": {key: describe(value) for key, value in kwargs.items() if key != "out"},
        "mutates": [describe(tensor)["ref"] for tensor in written],
        "results": [
            {"name": f"result {index}", "tensor": layouts.of(tensor)}
            for index, tensor in enumerate(tree_leaves(result))
            if isinstance(tensor, torch.Tensor)
        ],
    }
    accesses: list[Json] = native.call("op_accesses", op=op, values=list(values.values()))
    return accesses


def library_parts(call: Callable[[], object]) -> list[Json]:
    """Calls `call`, and gives a part for each ATen op in it."""
    parts: list[Json] = []

    def run_op(overload: Any, args: Any, kwargs: Json) -> Any:
        result = overload(*args, **kwargs)
        name = str(overload)
        parts.append(
            {
                "name": name,
                "segment": f"{name} #{len(parts)}",
                "accesses": _accesses_of(overload, args, kwargs, result),
            }
        )
        return result

    with _Watcher(run_op):
        call()
    return parts


def marking_library_calls(call: Callable[[], object]) -> Callable[[], None]:
    core = native.library()

    def run_op(overload: Any, args: Any, kwargs: Json) -> Any:
        core.fusescope_begin_part()
        result = overload(*args, **kwargs)
        core.fusescope_end_part()
        return result

    def call_in_parts() -> None:
        with _Watcher(run_op):
            call()

    return call_in_parts
