"""Describes an nvFuser FusionDefinition as the ops of a stored program."""

import ast
from collections.abc import Sequence
from typing import Any

import torch

from fusescope.native import Json
from fusescope.regions.tensors import Layouts

_FIRST_OUTPUT_STORAGE = 1 << 32  # Clear of the numbers that an ATen program gives its own buffers.


def _argument(node: ast.expr) -> Any:
    if isinstance(node, (ast.List, ast.Tuple)):
        return [_argument(item) for item in node.elts]
    if isinstance(node, ast.Name):
        return {"ref": node.id}
    try:
        value = ast.literal_eval(node)
    except ValueError:
        return {"expr": ast.unparse(node)}
    return {"expr": ast.unparse(node)} if isinstance(value, complex) else value


def _op(statement: ast.stmt) -> Json:
    if not isinstance(statement, (ast.Assign, ast.Expr)) or not isinstance(statement.value, ast.Call):
        raise TypeError(f"nvFuser printed a line that is not a call: {ast.unparse(statement)}")
    target = statement.targets[0] if isinstance(statement, ast.Assign) else None
    names = target.elts if isinstance(target, ast.Tuple) else [target] if target else []
    return {
        "target": ast.unparse(statement.value.func).removeprefix("fd."),
        "args": [_argument(argument) for argument in statement.value.args],
        "kwargs": {keyword.arg: _argument(keyword.value) for keyword in statement.value.keywords},
        "results": [{"name": ast.unparse(name)} for name in names],
        "returns_many": isinstance(target, ast.Tuple),
    }


def describe_fusion(fusion: object, input_names: Sequence[str]) -> Json:
    """Reads the source that nvFuser prints for a definition, which is also what its bug reports hold."""
    function = next(node for node in ast.parse(repr(fusion)).body if isinstance(node, ast.FunctionDef))
    return {"arguments": list(input_names), "ops": [_op(statement) for statement in function.body]}


def describe_outputs(args: Sequence[Any], outputs: Sequence[torch.Tensor]) -> list[Json]:
    """Only an execution tells how nvFuser lays its outputs out, and which of them are views of inputs."""
    layouts = Layouts()
    input_storages = {layouts.of(value)["storage"] for value in args if isinstance(value, torch.Tensor)}
    described = [layouts.of(output) for output in outputs]
    for layout in described:
        layout["storage"] += 0 if layout["storage"] in input_storages else _FIRST_OUTPUT_STORAGE
    return [{"name": f"output {index}", "tensor": layout} for index, layout in enumerate(described)]
