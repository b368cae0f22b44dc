"""Traces the script's real step, as it is or under one compiler. Several starts may compile side by side."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import torch

from fusescope.adapters import nvfuser
from fusescope.adapters.imports import when_imported
from fusescope.agent.graph_times import GraphTimes
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.tracing.tracer import Tracer
from fusescope.watch.hooks import Watch

_HEARTBEAT_S = 1.0
_STEPS_THAT_COMPILE = 2


class TracerInTurn(Tracer):
    """`settings` are core/launch/tracing.cpp's."""

    def __init__(self, watch: Watch, spool: Spool, on_done: Callable[[], None], settings: Json) -> None:
        super().__init__(watch, spool, on_done, settings["steps"], settings["script_steps"])
        self._traces_memory = not (settings["plan"] or settings["eager"])
        self._waits_for_turn = settings["waits_for_turn"]
        self._steps_before_turn = 1  # They do the compiling.
        self._waited_ns = 0  # In the step at whose end its turn came
        self._heard_s = 0.0
        self.board: Any = None
        self._turn = self.enter_context(contextlib.ExitStack())
        self._first_step = self.enter_context(contextlib.ExitStack())
        if settings["eager"]:
            torch.compiler.set_stance("force_eager")
        if settings["plan"]:
            self._first_step.callback(when_imported(nvfuser.PACKAGE, self._share_kernels))
            from fusescope.switches.backend import read_plan
            from fusescope.switches.board import Switchboard

            self.board = self.enter_context(Switchboard(watch, spool, read_plan(settings["plan"], spool)))
        self._graph_times = GraphTimes(self.board.graphs) if settings["times_graphs"] else None

    def _share_kernels(self) -> None:
        self._first_step.enter_context(nvfuser.sharing_kernels())

    def _compile_begins(self) -> None:
        super()._compile_begins()
        self._spool.send("compiling")

    def _compile_ends(self, start_ns: int, end_ns: int) -> None:
        super()._compile_ends(start_ns, end_ns)
        self._spool.send("progress")

    def _advance(self) -> bool:
        self._first_step.close()
        if time.monotonic() - self._heard_s > _HEARTBEAT_S:
            self._heard_s = time.monotonic()
            self._spool.send("progress")
        if self._graph_times and self._graph_times.is_timing:
            self._log.is_probed = True
            self._log.end_step(self.loader)
            self._graph_times.step_ends()
            return True
        if self._waits_for_turn and len(self._log) + 1 >= self._steps_before_turn:
            self._waits_for_turn = False
            self._waited_ns = self._await_turn()
        goes_on = self._end_step()
        if self._graph_times and len(self._log) == _STEPS_THAT_COMPILE and not self._running_pass():
            self._graph_times.start()
        return goes_on

    def _await_turn(self) -> int:
        """Returns the nanoseconds that it has waited."""
        began_ns = time.time_ns()
        self._turn.close()
        self._turn.enter_context(self._spool.device_to_ourselves())
        return time.time_ns() - began_ns

    def _end_step(self) -> bool:
        return super()._advance()

    def _send_step(self) -> None:
        if reason := self.board and next(
            filter(None, (own.reason_to_stay_aside for own in self.board.switches.values())), None
        ):
            self._spool.send("aside", reason=reason)
        elif self.board and not self.board.graphs.has_chosen:
            reason = "the script has no model with weights, or compiles it in a way that cannot be replaced"
            self._spool.send("aside", reason=reason)
        if self._graph_times:
            self._spool.send("trials", trials=self._graph_times.trials())
        super()._send_step()
