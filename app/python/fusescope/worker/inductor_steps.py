"""Watches Inductor generate code, to learn its partition: kernels, library calls and their sources."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from torch import fx
from torch._inductor.ir import MultiOutput

from fusescope.native import Json
from fusescope.worker.inductor_kernels import KernelLog

_TAG = re.compile(r"region op (\d+)")


def tag_ops(module: fx.GraphModule, ops: Sequence[Json]) -> None:
    """A stack trace is the one mark that every decomposition and pass hands on."""
    position = 0
    for node in module.graph.nodes:
        # Tracing again may have added or dropped a view.
        found = (index for index in range(position, len(ops)) if ops[index]["target"] == str(node.target))
        if (index := next(found, None)) is not None:
            node.meta["stack_trace"] = f"region op {index}"
            position = index + 1


def _ops_of(nodes: Iterable[Any]) -> list[int]:
    traces = (origin.meta.get("stack_trace") or "" for node in nodes for origin in node.node.get_origins())
    return sorted({int(position) for trace in traces for position in _TAG.findall(trace)})


class StepLog(KernelLog):
    """`steps` are the InductorStep of core/regions/segments/segment_graphs.h."""

    def __init__(self, inputs: Sequence[Json]) -> None:
        super().__init__(inputs)
        self.steps: list[Json] = []
        self.outputs: list[str] = []
        self._code: dict[str, str] = {}

    def __enter__(self) -> "StepLog":
        super().__enter__()
        self._after("kernel definition", self._note_code)
        self._after("library call", lambda _, node, *__: self._add_library_call(node))
        self._after("graph", lambda _: self._note_outputs())
        return self

    def _note_code(self, _: object, name: str, body: str, *__: Any) -> None:
        source = body.split("'''")[1] if "'''" in body else body
        self._code[name] = source[max(source.find("@triton.jit"), 0) :].strip()

    def _note_outputs(self) -> None:
        from torch._inductor.virtualized import V

        self.outputs = [self._real_name(name) for name in V.graph.get_output_names()]

    def _add_step(self, name: str, nodes: Sequence[Any], accesses: list[Json]) -> str:
        buffers = [buffer for node in nodes for buffer in node.get_outputs()]
        segment = str(len(self.steps))
        self.steps.append(
            {
                "segment": segment,
                "name": name,
                "code": self._code.get(name),
                "ops": _ops_of(nodes),
                "accesses": accesses,
                "wholes": {buffer.get_name(): whole for buffer in buffers for whole in buffer.get_aliases()},
            }
        )
        return segment

    def _add_library_call(self, node: Any) -> None:
        accesses = []
        for deps, write in ((node.read_writes.reads, False), (node.read_writes.writes, True)):
            for dep in deps:
                with contextlib.suppress(NotImplementedError, AttributeError):  # A tuple has no layout.
                    accesses.append(self._access(self._real_name(dep.name), None, None) | {"write": write})
        if not isinstance(node.node, MultiOutput):
            self._add_step(
                getattr(node.node, "python_kernel_name", None) or type(node.node).__name__, [node], accesses
            )
        elif self.steps:
            calls = [step for step in self.steps if step["code"] is None]
            calls[-1]["accesses"] += [access for access in accesses if access["write"]]
