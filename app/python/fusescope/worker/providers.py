"""The ways to run a region."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from fusescope.native import Json
from fusescope.regions.inputs import Inputs
from fusescope.regions.programs import Programs

Call = Callable[[], list[torch.Tensor]]

ATEN_FORMS = {
    "fx": "PyTorch's own ATen ops, cut from the AOTAutograd graph",
    "thunder": "Thunder's decomposed ops, within Thunder's boundaries",
    "nvfuser": "the ATen ops of the reference function",
}


class Provider:
    """Its constructor compiles, and may run beside other work. It holds no tensors afterwards."""

    program: str

    def bind(self, inputs: Inputs) -> Call:
        raise NotImplementedError

    def bind_in_parts(self, inputs: Inputs) -> Call | None:  # noqa: ARG002
        """A call that marks each part, for where kernels cannot be told apart by name."""
        return None

    def parts(self, inputs: Inputs) -> list[Json]:
        """The provider's own partition, once it has run. core/measure/workload.h describes a part."""
        raise NotImplementedError


class Eager(Provider):
    def __init__(self, programs: Programs, origin: str) -> None:
        self.program = ATEN_FORMS[origin]
        self._programs = programs

    def bind(self, inputs: Inputs) -> Call:
        return self._bind(inputs, in_parts=False)

    def bind_in_parts(self, inputs: Inputs) -> Call:
        return self._bind(inputs, in_parts=True)

    def parts(self, inputs: Inputs) -> list[Json]:  # noqa: ARG002
        return self._programs.eager_parts

    def _bind(self, inputs: Inputs, in_parts: bool) -> Call:
        arguments = inputs.arguments(self._programs.definition["aten"])
        return functools.partial(self._programs.aten_function(in_parts), *arguments)


def make_provider(name: str, programs: Programs, origin: str, inputs: Inputs, **options: Any) -> Provider:
    if name == "eager":
        return Eager(programs, origin)
    if name == "nvfuser":
        from fusescope.worker.nvfuser import Nvfuser

        return Nvfuser(programs, inputs)
    from fusescope.worker.inductor import Inductor

    return Inductor(programs, origin, inputs, mode=name.partition(":")[2], **options)
