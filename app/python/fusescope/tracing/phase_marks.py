"""Notes when the script loads, calls its model, differentiates and steps. It is too cheap to slow a step."""

import time
from typing import Any

from fusescope.adapters import loaders
from fusescope.tracing.scopes import Scope, label
from fusescope.watch.events import Call, Listener, Phase

_PHASES = {phase: label("phase", phase.value) for phase in Phase}
_INPUT_WITHOUT_WORKERS = label("phase", "input", "SingleProcess")
_COMPILED_CALL = label("phase", "compiled call")
COMPILE = label("phase", "compile")


class PhaseMarks(Listener):
    hears_calls = True

    def __init__(self) -> None:
        super().__init__()
        self.scopes: list[Scope] = []
        self.optimizers: dict[int, Any] = {}
        self.loader: Any = None  # The last iterator that was asked for a batch
        self._optimizer_began_ns: list[int] = []

    def call_ends(self, call: Call) -> None:
        mark = _PHASES[call.phase]
        if call.phase is Phase.INPUT:
            self.loader = call.subject
            mark = mark if loaders.workers_of(self.loader) else _INPUT_WITHOUT_WORKERS
        self.scopes.append((mark, call.start_ns, call.end_ns))

    def compiled_call_ran(self, start_ns: int, end_ns: int) -> None:
        self.scopes.append((_COMPILED_CALL, start_ns, end_ns))

    @property
    def is_in_optimizer(self) -> bool:
        return bool(self._optimizer_began_ns)

    def optimizer_begins(self, optimizer: Any) -> None:
        self.optimizers[id(optimizer)] = optimizer
        self._optimizer_began_ns.append(time.time_ns())

    def optimizer_ends(self, _: Any) -> None:
        if self._optimizer_began_ns:
            self.scopes.append((_PHASES[Phase.OPTIMIZER], self._optimizer_began_ns.pop(), time.time_ns()))
