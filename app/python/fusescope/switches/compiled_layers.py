"""torch.compile for one of a model's equal layers, which takes far less time than for the whole."""

from fusescope.switches.board import Script, Switch
from fusescope.switches.compile import compile_models
from fusescope.switches.guards.layers import equal_layers
from fusescope.watch.module_names import live_modules


def obstacle(_: Script) -> str | None:
    return None if any(map(equal_layers, live_modules())) else "the model has no equal layers"


def turn_on(switch: Switch) -> None:
    if not switch.board.switches.keys() & {"compile", "compilers", "eager graphs"}:
        compile_models(switch, "inductor", only_layers=True)
