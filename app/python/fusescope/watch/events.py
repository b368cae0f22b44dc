"""What a listener hears of a script."""

import contextlib
import dataclasses
import enum
import types
from collections.abc import Callable
from typing import Any

from fusescope.adapters.patching import Function, Patch
from fusescope.native import Json
from fusescope.watch.steps import StepEnd


class Phase(enum.Enum):
    INPUT = "input"
    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"


@dataclasses.dataclass(slots=True)
class Call:
    """One that the script makes itself. What happens within it is not told."""

    phase: Phase
    subject: Any  # The module, the compiled function, the CUDA graph or the loader's iterator
    function: Function  # A listener may put another in its place.
    args: tuple[Any, ...]
    kwargs: Json
    result: Any = None
    start_ns: int = 0
    end_ns: int = 0
    error: Exception | None = None  # Only while listeners hear of the end


@dataclasses.dataclass
class Compiled:
    """Something that torch.compile has returned."""

    function: Function
    source: Json | None  # The line that asked for it
    code: types.CodeType | None
    was_called: bool = False


class Listener:
    """Dynamo never traces these methods."""

    # Whether it hears of calls, which costs a little in each call of a module.
    hears_calls = False
    # Whether those of models will do. It may still hear of others, which another listener wants.
    hears_only_models = False
    # Whether it will stop before the script does. Dynamo is then shown torch without the hooks, as it will
    # stay.
    is_brief = False

    def call_begins(self, call: Call) -> None: ...

    def call_ends(self, call: Call) -> None: ...

    def compiled_call_ran(self, start_ns: int, end_ns: int) -> None:
        """Also within another call."""

    def has_seen_work(self) -> bool:
        """A round of calls goes on until there was some."""
        return True

    def instead_of_compiling(self, model: Any, options: Json, caller: types.FrameType) -> Any:  # noqa: ARG002
        return None

    def optimizer_made(self, optimizer: Any) -> None: ...

    def optimizer_begins(self, optimizer: Any) -> None: ...

    def optimizer_ends(self, optimizer: Any) -> None: ...

    def around_scaled_step(self, optimizer: Any) -> Patch:  # noqa: ARG002
        return contextlib.nullcontext()

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:  # noqa: ARG002
        return make()

    def around_saving(self) -> Patch:
        return contextlib.nullcontext()

    def round_ends(self) -> None: ...

    def step_ends(self, step: StepEnd) -> None: ...

    def step_restarts(self) -> None:
        """What has happened since the last step's end belongs to no step."""

    def notice(self, message: str) -> None: ...
