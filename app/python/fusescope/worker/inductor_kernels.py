"""Watches Inductor generate code, to learn which memory each of its kernels touches."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import sympy
from torch._inductor.dependencies import MemoryDep, StarDep, WeakDep
from torch._inductor.virtualized import V
from torch.utils._sympy.functions import FloorDiv, ModularIndexing

from fusescope.adapters import inductor
from fusescope.adapters.tensors import dtype_name
from fusescope.native import Json


def strided_form(index: Any, ranges: dict[Any, int]) -> Json | None:
    """An index expression as shape, strides and offset. None if it is not a strided view of its buffer."""
    ranges = dict(ranges)
    for variable, size in list(ranges.items()):
        atoms = [atom for atom in index.atoms(FloorDiv, ModularIndexing) if atom.args[0] == variable]
        if not atoms:
            continue
        # A variable that is divided becomes digits, cut at each divisor: x = d0 + 64 * d1 for x // 64.
        spans = {a: (int(a.args[1]), int(a.args[1] * a.args[2]) if len(a.args) == 3 else size) for a in atoms}
        cuts = sorted({1, size} | {min(cut, size) for span in spans.values() for cut in span})
        if any(high % low for low, high in itertools.pairwise(cuts)):
            return None
        digits = {low: sympy.Dummy(integer=True) for low in cuts[:-1]}
        ranges |= {digits[low]: high // low for low, high in itertools.pairwise(cuts)}
        index = index.xreplace(
            {
                part: sympy.Add(
                    *(digit * (low // start) for low, digit in digits.items() if start <= low < end)
                )
                for part, (start, end) in (spans | {variable: (1, size)}).items()
            }
        )
    terms = sympy.expand(index, identity=True).as_coefficients_dict()
    offset = terms.pop(sympy.Integer(1), 0)
    if not all(term in ranges for term in terms):
        return None
    order = sorted(terms, key=lambda term: -abs(terms[term]))
    return {
        "shape": [ranges[t] for t in order],
        "strides": [int(terms[t]) for t in order],
        "offset": int(offset),
    }


def _reach(view: Json) -> tuple[int, int]:
    steps = [(size - 1) * stride for size, stride in zip(view["shape"], view["strides"], strict=True)]
    return view["offset"] + sum(min(s, 0) for s in steps), view["offset"] + sum(max(s, 0) for s in steps)


def _unmasked_loads(node: Any) -> set[str] | None:
    """None if no load is under a mask. A cat or pad loads each source over the whole output, masked."""
    body = getattr(node, "_body", None)
    if body is None or not body.subblocks:
        return None
    return {call.args[1] for call in body.root_block.graph.find_nodes(op="call_method", target="load")}


class KernelLog(contextlib.ExitStack):
    """Within its `with` block, one graph is compiled. `inputs` describe that graph's arguments."""

    def __init__(self, inputs: Sequence[Json]) -> None:
        super().__init__()
        self.parts: list[Json] = []
        self.module: Any = None
        self._inputs = inputs
        self._pending: list[Any] = []
        self._workspaces: list[Json] = []
        self._storages: dict[str, int] = {}

    def __enter__(self) -> "KernelLog":
        self._after(
            "node", lambda _, node: self._pending.extend([] if node.is_extern() else node.get_nodes())
        )
        self._after("kernel call", lambda _, name, arguments: self._add_part(name, arguments))
        self._after("workspace", lambda _, space: self._add_workspace(space))
        self._after("module", lambda module: setattr(self, "module", module))
        return self

    def _after(self, event: str, note: Any) -> None:
        self.enter_context(inductor.after_codegen(event, note))

    def _add_step(self, name: str, nodes: Sequence[Any], accesses: list[Json]) -> str:
        """Returns the kernel's segment."""
        raise NotImplementedError

    def _real_name(self, buffer: str) -> str:
        return str(V.graph.scheduler.mutation_real_name.get(buffer, buffer))

    def kernels(self) -> dict[str, Any]:
        return {part["name"]: getattr(self.module, part["name"]) for part in self.parts}

    def _add_workspace(self, space: Any) -> None:
        view = self._layout(space.outer_name, space.dtype, [space.count], [1])
        self._workspaces.append({"tensor": space.outer_name, "write": True, "view": view})

    def _add_part(self, name: str, arguments: Sequence[Any]) -> None:
        """On the CPU one kernel holds all the nodes since the last one."""
        scheduler = V.graph.scheduler

        def real_name(dep: Any) -> str:
            return self._real_name(dep.name)

        nodes = [node for node in self._pending if node.get_name() not in scheduler.removed_ops]
        accesses, self._pending, self._workspaces = self._workspaces, [], []
        # Only what a kernel is passed is in memory. A buffer updated in place is passed by its last name.
        written = set(map(str, arguments))
        read = set(written)
        for buffer in written:
            while buffer := V.graph.wrapper_code.reuses.get(buffer):
                read.add(buffer)
        for node in nodes:
            updated = {real_name(dep) for dep in node.read_writes.writes}
            for dep in node.read_writes.reads:
                buffer = real_name(dep)
                is_made_here = any(dep.name in other.get_buffer_names() for other in nodes)
                # These two kinds only order a node after the earlier users of a buffer.
                is_ordering = isinstance(dep, WeakDep) or (isinstance(dep, StarDep) and buffer in updated)
                if buffer in read and not is_made_here and not is_ordering:
                    accesses.append(self._access(buffer, dep, _unmasked_loads(node)))
            for dep in node.read_writes.writes:
                if real_name(dep) in written:
                    access = self._access(real_name(dep), dep, None)
                    accesses += [access | {"write": True}] + [access] * (dep.mode == "atomic_add")
        segment = self._add_step(name, nodes, accesses)
        self.parts.append({"name": name, "segment": segment, "kernel_suffix": name, "accesses": accesses})

    def _access(self, buffer: str, dep: Any, unmasked: set[str] | None) -> Json:
        name, whole, base_offset = self._describe(buffer)
        view = None
        elements = math.prod(whole["shape"])
        if isinstance(dep, MemoryDep):
            view = strided_form(dep.index, dict(zip(dep.var_names, map(int, dep.size), strict=True)))
            elements = min(elements, math.prod(map(int, dep.size)))
        if view and unmasked is not None:
            first, last = _reach(view)
            if dep.name not in unmasked or first < whole["offset"] or last > _reach(whole)[1]:
                view = None
        layout = whole | (view or {})
        layout["offset"] += base_offset
        return {
            "tensor": name,
            "view": layout,
            "at_most_bytes": None if view else elements * whole["element_bytes"],
        }

    def _describe(self, buffer: str) -> tuple[str, Json, int]:
        """A buffer's name, its layout as kernels index it, and where that starts in its storage."""
        arguments = list(V.graph.graph_inputs)
        if buffer in arguments and len(arguments) == len(self._inputs):
            value = self._inputs[arguments.index(buffer)]
            return value["name"], value["tensor"] | {"offset": 0}, value["tensor"]["offset"]
        layout = V.graph.get_buffer(buffer).get_layout()
        return buffer, self._layout(buffer, layout.dtype, layout.size, layout.stride), 0

    def _layout(self, buffer: str, dtype: Any, shape: Sequence[Any], strides: Sequence[Any]) -> Json:
        return {
            "dtype": dtype_name(dtype),
            "element_bytes": dtype.itemsize,
            "shape": [int(size) for size in shape],
            "strides": [int(stride) for stride in strides],
            "offset": 0,
            "storage": self._storages.setdefault(buffer, len(self._inputs) + len(self._storages)),
        }
