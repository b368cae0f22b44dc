"""Runs a region's nvFuser definition."""

import functools

from fusescope import native
from fusescope.native import Json
from fusescope.regions.inputs import Inputs
from fusescope.regions.programs import Programs
from fusescope.worker.providers import Call, Partition, Provider


class Nvfuser(Provider):
    program = "the nvFuser definition, executed without Thunder's wrapper"

    def __init__(self, programs: Programs, inputs: Inputs) -> None:
        self._programs = programs
        self._fusion = programs.fusion_definition()
        self.bind(inputs)()  # nvFuser compiles at the first execution, and times nothing while it does.
        dump = self._fusion.fec.get_scheduled_ir(inputs.arguments(programs.definition["nvfuser"]))
        self._parts: list[Json] = native.call("nvfuser_parts", definition=programs.definition, dump=dump)

    def bind(self, inputs: Inputs) -> Call:
        definition = self._programs.definition
        options = definition["settings"]["nvfuser"]
        return functools.partial(
            self._fusion.execute,
            inputs.arguments(definition["nvfuser"]),
            device=self._programs.device.index,
            _enable_options=options["enable"],
            _disable_options=options["disable"],
        )

    def partition(self, inputs: Inputs) -> Partition:
        return self._with_library_calls(self._parts, inputs)
