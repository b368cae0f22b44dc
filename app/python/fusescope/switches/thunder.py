"""Thunder and nvFuser in the place of Inductor."""

from typing import Any

from torch import fx

from fusescope import availability
from fusescope.adapters.patching import Function
from fusescope.plans.graphs import compile_graph
from fusescope.switches.board import Script, Switch


def obstacle(script: Script) -> str | None:
    return availability.thunder_failure(script.device)


def turn_on(switch: Switch) -> None:
    def compiled(module: fx.GraphModule, inputs: list[Any]) -> Function:
        switch.code = "# Give torch.compile backend=thunder.dynamo.ThunderCompiler()."
        return compile_graph("thunder", module, inputs)

    switch.board.compiler = compiled
