"""Puts the sampler's marks around the pieces of a step."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fusescope import native
from fusescope.adapters import inductor
from fusescope.native import Json


class Marks:
    """`parts` lists what was marked, in order."""

    def __init__(self) -> None:
        self.parts: list[Json] = []
        self._begin, self._end = native.library().fusescope_begin_part, native.library().fusescope_end_part

    def call(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.parts.append({"name": name, "segment": "", "accesses": []})
        self._begin()
        result = function(*args, **kwargs)
        self._end()
        return result

    @contextlib.contextmanager
    def region(self, region_id: str) -> Iterator[None]:
        self.parts.append({"name": region_id, "segment": region_id, "accesses": []})
        self._begin()
        yield
        self._end()


class _MarkingOps(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, marks: Marks, label: Callable[[str], str]) -> None:
        super().__init__()
        self._label = label
        self._marks = marks

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Or Dynamo would set compiled code aside for as long as this mode is on."""
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = str(func)
        if getattr(func, "is_view", False) or "empty" in name or name.startswith(("prim.", "profiler.")):
            return func(*args, **(kwargs or {}))
        return self._marks.call(self._label(name), func, *args, **(kwargs or {}))


@contextlib.contextmanager
def marking_ops(marks: Marks, label: Callable[[str], str] = str) -> Iterator[None]:
    """Marks each ATen op, and each of Inductor's C++ kernels."""

    def marked(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args: marks.call(name, kernel, *args)

    with inductor.wrapping_cpp_kernels(marked), _MarkingOps(marks, label):
        yield


def on_this_thread() -> contextlib.AbstractContextManager[Any]:
    """Marks belong to the sampler's thread, so backward has to run there."""
    manager: contextlib.AbstractContextManager[Any] = torch.autograd.set_multithreading_enabled(False)
    return manager
