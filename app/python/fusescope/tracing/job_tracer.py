"""Watches every step lightly for a while, and has a few typical ones traced in depth."""

import collections
import itertools
from collections.abc import Callable
from typing import Any

from fusescope import native
from fusescope.adapters.lines import line_json
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.tracing.scopes import Scope, scopes_json
from fusescope.tracing.stalls import StallFinder
from fusescope.tracing.step_log import LoggedStep
from fusescope.tracing.tracer import Tracer
from fusescope.watch.hooks import Watch

_STEPS_PER_BATCH = 64  # That go to the core at once
_STEPS_FOR_PHASES = 16
_STEPS_FOR_PASSES = 10
_STEPS_THAT_COMPILE = 10
_NOTICE_EVERY_S = 10
_logs = itertools.count()


class JobTracer(Tracer):
    """The window is `window_s` of steps from `from_step` on, without warm-up. None has no end."""

    def __init__(
        self,
        watch: Watch,
        spool: Spool,
        on_done: Callable[[], None],
        window_s: float | None,
        from_step: int = 1,
        last_step: int | None = None,
        script_steps: int | None = None,
    ) -> None:
        super().__init__(watch, spool, on_done, last_step, script_steps)
        self._window_s, self._from_step, self._job = window_s, from_step, next(_logs)
        self._watched_s = 0.0
        self._traces_early = from_step == 1
        self._has_traced = self._follows_pass = self._is_cut_short = False
        self._unfinished: collections.deque[tuple[LoggedStep, Json]] = collections.deque()
        self._finished: list[Json] = []
        self._plain_scopes: dict[str, collections.deque[list[Scope]]] = collections.defaultdict(
            lambda: collections.deque(maxlen=_STEPS_FOR_PHASES)
        )
        self._scopes_of_passes: list[Scope] = []
        self._stalls = self.enter_context(StallFinder(self._thread_outside_calls))
        self.enter_context(self.timing_the_collector())
        self.callback(native.call, "forget_job", log=self._job)

    def _thread_outside_calls(self) -> int | None:
        return None if self._watch.is_in_call or self.is_in_optimizer else self.thread

    @property
    def _traces_last(self) -> bool:
        """A profiler leaves a GPU's launches slower, and ranks have to end at a step that they agree on."""
        return self._may_disturb and (self._log.device.type == "cuda" or self._spool.rank is not None)

    def _is_window_over(self) -> bool:
        ends = [own for own in (self._last_step, self._script_steps) if own is not None]
        if self._traces_last and ends and len(self._log) >= min(ends) - _STEPS_FOR_PASSES:
            return True
        return self._window_s is not None and self._watched_s >= self._window_s

    def _is_time_to_trace(self, is_due: bool = False) -> bool:
        if len(self._log) < self._from_step or (self._traces_last and not self._is_window_over()):
            self._log.forget_all_but(_STEPS_FOR_PHASES)
            return False
        return super()._is_time_to_trace(is_due or self._traces_last)

    def _advance(self) -> bool:
        scope, notes, stall = self._log.end_step(self.loader), self.take_notes(), self._stalls.take()
        marks, self.scopes = self.scopes, []
        is_traced = self._running_pass() is not None
        # A script that keeps compiling has no plain step, and is described by its last ones.
        if is_traced or (self._log.last.facts["compiled"] and not self._has_traced):
            self._scopes_of_passes += marks
        if len(self._log) >= self._from_step and not (is_traced or self._follows_pass):
            self._keep(notes.json() | {"first_step": len(self._log), "stall": line_json(stall)})
            if notes.is_plain and len(self._log) > 1 and not self._log.last.facts["compiled"]:
                self._plain_scopes[notes.activity].append([scope, *marks])
        # On a GPU, the time of the next step holds the work of ending a pass.
        self._follows_pass = is_traced and self._log.device.type == "cuda"
        if self._has_traced:
            self._log.forget_all_but(_STEPS_FOR_PHASES)
            self._steady = None  # It pointed into the log.
        else:
            self._has_traced = not self._trace_on(scope, notes.is_plain)
        keeps_compiling = self._may_disturb and self._steady and self._steady["keeps_compiling"]
        is_over = self._has_traced and (self._is_window_over() or keeps_compiling)
        self._is_cut_short = bool(is_over) and self._may_disturb
        return not is_over and len(self._log) != self._last_step

    def _keep(self, step: Json) -> None:
        logged = self._log.last
        self._unfinished.append((logged, step))
        number = len(self._log) - self._from_step
        if number > (_STEPS_THAT_COMPILE if logged.facts["compiled"] else 0):
            before_s, self._watched_s = self._watched_s, self._watched_s + logged.facts["ns"] / 1e9
            if self._may_disturb and before_s // _NOTICE_EVERY_S != self._watched_s // _NOTICE_EVERY_S:
                self._spool.notice(
                    f"Watched {self._watched_s:.0f} of {self._window_s:g} s, up to step {len(self._log)}."
                )
        self._log_finished_steps(waits=False)

    def _log_finished_steps(self, waits: bool) -> None:
        while self._unfinished and self._unfinished[0][0].has_finished(waits):
            logged, step = self._unfinished.popleft()
            self._finished.append(step | {"time_ns": max(0, logged.facts["ns"])})
        if waits or len(self._finished) >= _STEPS_PER_BATCH:
            native.call("log_steps", log=self._job, steps=self._finished)
            self._finished = []

    def _seen(self) -> Json:
        partial, self.scopes = self.scopes, [*self._scopes_of_passes, *self.scopes]
        try:
            fact = {"section": "run", "name": "watched for", "value": f"{self._watched_s:.1f} s"}
            return super()._seen() | {"more": {"facts": [fact] * self._is_cut_short}}
        finally:
            self.scopes = partial

    def _untraced(self) -> tuple[Json, Json]:
        self._log_finished_steps(waits=True)
        job: Any = native.call("job_so_far", log=self._job)
        if job and (steps := self._plain_scopes[job["activity"]]):
            scopes = scopes_json([scope for marks in steps for scope in marks])
            return {"steps_ns": job["steps_ns"], "period": 1, **scopes}, {"job": job["parts"]}
        self.scopes += [
            mark for steps in self._plain_scopes.values() for marks in steps for mark in marks[1:]
        ]
        return super()._untraced()

    def _send_step(self) -> None:
        if len(self._log) < self._from_step:
            return
        is_untraced = self._traces_last and not self._has_traced and self._steady is None
        if is_untraced and len(self._log) > _STEPS_FOR_PASSES:
            self._spool.send("ended_untraced", steps=len(self._log))
        super()._send_step()
