"""Describes the nodes of an ATen graph as the ops of a stored program."""

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fusescope.adapters.tensors import device_of
from fusescope.native import Json
from fusescope.regions.tensors import Layouts, encode_constant

# The position of the source line that the running op comes from.
Locate = Callable[[], int | None]


def value_name(node: fx.Node) -> str:
    """An item of a tuple is named after the op that made the tuple."""
    if node.target is operator.getitem and isinstance(node.args[0], fx.Node):
        return f"{value_name(node.args[0])}.{node.args[1]}"
    return node.name


def producer_of(node: fx.Node) -> fx.Node:
    while node.target is operator.getitem and isinstance(node.args[0], fx.Node):
        node = node.args[0]
    return node


def written_arguments(overload: torch._ops.OpOverload, args: Sequence[Any], kwargs: Json) -> list[Any]:
    return [
        args[position] if position < len(args) else kwargs.get(parameter.name)
        for position, parameter in enumerate(overload._schema.arguments)
        if parameter.alias_info and parameter.alias_info.is_write
    ]


class GraphDescription:
    """Learns the result of each node, and can then describe any of them."""

    def __init__(self) -> None:
        self.layouts = Layouts()
        self._values: dict[str, Json] = {}
        self._constants: dict[str, Any] = {}
        self._tuple_lengths: dict[str, int] = {}

    def note(self, name: str, result: Any) -> None:
        if isinstance(result, torch.Tensor):
            self._values[name] = {"name": name, "tensor": self.layouts.of(result)}
            return
        if isinstance(result, (list, tuple)):
            self._tuple_lengths[name] = len(result)
            for index, item in enumerate(result):
                self.note(f"{name}.{index}", item)
            if any(isinstance(item, torch.Tensor) for item in result):
                return
        self._constants[name] = result

    def is_tensor(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str) -> Json:
        return self._values.get(name, {"name": name})

    def op(self, node: fx.Node) -> Json:
        overload = node.target
        if not isinstance(overload, torch._ops.OpOverload):
            raise TypeError(f"{overload} is not an ATen operator")
        written = tree_leaves(written_arguments(overload, node.args, node.kwargs))
        many = node.name in self._tuple_lengths
        names = [f"{node.name}.{i}" for i in range(self._tuple_lengths[node.name])] if many else [node.name]
        return {
            # The first only marks a constant, which a stored region takes as an input.
            "target": str(overload).replace("aten.lift_fresh_copy.", "aten.clone."),
            "args": self._argument(node.args),
            "kwargs": {key: self._argument(value) for key, value in node.kwargs.items()},
            "results": [self.value(name) for name in names],
            "returns_many": many,
            "random": torch.Tag.nondeterministic_seeded in overload.tags,
            "mutates": [value_name(argument) for argument in written if argument is not None],
        }

    def _argument(self, argument: Any) -> Any:
        if isinstance(argument, (list, tuple)):
            return [self._argument(item) for item in argument]
        if not isinstance(argument, fx.Node):
            return encode_constant(argument)
        name = value_name(argument)
        return {"ref": name} if name in self._values else encode_constant(self._constants[name])


class _Locating(TorchDispatchMode):
    """Leaves what `locate` says of each op in the stack trace of its node."""

    def __init__(self, locate: Locate) -> None:
        super().__init__()
        self._locate = locate

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        fx.traceback.set_stack_trace([str(self._locate())])
        return func(*args, **(kwargs or {}))


def trace(function: Callable[..., Any], args: Sequence[Any], locate: Locate | None = None) -> fx.GraphModule:
    """The graph of the ATen ops that `function` would run on the tensors among `args`. Runs none of them."""
    positions = [index for index, value in enumerate(args) if isinstance(value, torch.Tensor)]

    def with_tensors(*tensors: torch.Tensor) -> list[Any]:
        given = dict(zip(positions, tensors, strict=True))
        with contextlib.ExitStack() as modes:
            if locate:
                modes.enter_context(fx.traceback.preserve_node_meta())
                modes.enter_context(_Locating(locate))
            result = function(*(given.get(index, value) for index, value in enumerate(args)))
        return list(result) if isinstance(result, (list, tuple)) else [result]

    with torch.no_grad():
        tensors = [args[index].detach() for index in positions]
        return make_fx(with_tensors, tracing_mode="fake", _allow_non_fake_inputs=True)(*tensors)


def for_inductor(module: fx.GraphModule) -> fx.GraphModule:
    """Inductor may lay an intermediate out otherwise than eager did, and a view of it would then fail."""
    for node in module.graph.nodes:
        if node.target is torch.ops.aten.view.default:
            node.target = torch.ops.aten.reshape.default
    module.graph.set_codegen(fx.graph.CodeGen())
    module.recompile()
    return module


def describe_function(
    function: Callable[..., Any], args: Sequence[Any], names: Sequence[str], locate: Locate | None = None
) -> Json:
    """The device, inputs and ATen program of a call. `names` are those of the inputs."""
    module = trace(function, args, locate)
    description = GraphDescription()
    inputs = {name: Layouts().input(name, value) for name, value in zip(names, args, strict=True)}
    placeholders = module.graph.find_nodes(op="placeholder")
    for node, name in zip(placeholders, [name for name in names if "tensor" in inputs[name]], strict=True):
        node.name = name

    ops, outputs = [], []
    for node in module.graph.nodes:
        if node.op == "output":
            if not all(isinstance(output, fx.Node) for output in node.args[0]):
                raise TypeError("it returns something other than tensors")
            outputs = node.args[0]
        elif node.op == "get_attr":
            description.note(node.name, getattr(module, node.target))
            inputs[node.name] = Layouts().input(node.name, getattr(module, node.target))
        elif node.target is not operator.getitem:
            description.note(node.name, node.meta.get("val"))
            place = node.meta.get("stack_trace") or ""
            if node.op == "call_function":
                ops.append(description.op(node) | {"line": int(place) if place.isdigit() else None})
    return {
        "device": str(device_of([*args, *(output.meta["val"] for output in outputs)])),
        "inputs": [value | description.value(name) for name, value in inputs.items()],
        "aten": {"ops": ops, "outputs": [description.value(value_name(output)) for output in outputs]},
    }


def input_names(count: int) -> list[str]:
    """No FX node can have such a name."""
    return [f"input:{index}" for index in range(count)]
