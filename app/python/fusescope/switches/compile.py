"""torch.compile, for the models that a script runs eagerly."""

import functools
from typing import Any

from torch import nn

from fusescope.adapters import dynamo
from fusescope.switches.board import Switch, is_compiled
from fusescope.switches.guards import compiling


def compile_models(switch: Switch, provider: str, only_layers: bool = False) -> None:
    """Each graph gets `provider`, unless a switch chooses another."""
    graphs = switch.board.graphs
    compiler = compiling.Compiler(
        switch.guard, functools.partial(graphs.compile_for_eager_script, switch.guard, provider)
    )

    def prepare(model: Any) -> None:
        # DataParallel's replicas would all call the first model.
        if not is_compiled(model) and not (isinstance(model, nn.DataParallel) and len(model.device_ids) > 1):
            dynamo.prepare_this_thread()
            method = compiler.compile_layers if only_layers else compiler.compile
            method(model)
            if provider == "inductor":
                switch.has_changed(f"Compiler({{guard}}).{method.__name__}(model)", compiling)

    switch.board.on_model.insert(0, prepare)


def turn_on(switch: Switch) -> None:
    compile_models(switch, "inductor")
