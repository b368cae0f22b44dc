"""torch.compile, for the models that a script runs eagerly."""

from fusescope.adapters import dynamo
from fusescope.adapters.patching import Function
from fusescope.switches.board import Switch


def turn_on(switch: Switch) -> None:
    first_of_kind: dict[type, Function] = {}

    def compiled(call: Function) -> Function:
        switch.code = "model.compile()"
        # Models of one class share their compiled code, and others do not use up their recompiles.
        kind = type(call.__self__)  # type: ignore[attr-defined]
        forwarder = dynamo.new_forwarder(call, like=first_of_kind.get(kind))
        first_of_kind.setdefault(kind, forwarder)
        result: Function = switch.board.torch_compile(forwarder)
        return result

    switch.board.model_wrappers.insert(0, compiled)
    # A path that no trial took, such as evaluation, may hold what Dynamo cannot compile.
    switch.board.enter_context(dynamo.falling_back_to_eager())
