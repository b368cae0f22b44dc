"""The times of the script's steps, taken without making the host wait for the GPU."""

import dataclasses
import itertools
import time
from typing import Any

import torch

from fusescope import native
from fusescope.adapters import dynamo_events, loaders, profiling
from fusescope.adapters.tensors import used_device
from fusescope.native import Json
from fusescope.tracing.scopes import Scope, label, scopes_json

_STEP = label("step", "step")


@dataclasses.dataclass
class LoggedStep:
    scope: Scope
    facts: Json  # As core/trace/steadiness.h's WatchedStep
    events: tuple[Any, Any] | None  # On the GPU, which may be several steps behind the host
    arrivals: Json  # Events that become facts too

    def has_finished(self, waits: bool) -> bool:
        if self.events:
            if waits:
                self.events[1].synchronize()
            elif not self.events[1].query():
                return False
            for name, event in {"ns": self.events[1], **self.arrivals}.items():
                self.facts[name] = 1e6 * self.events[0].elapsed_time(event) if event.query() else 0
            self.events = None
        return True


class StepLog:
    def __init__(self) -> None:
        self.device = torch.device("cpu")
        self.compiles = False  # Set during a step that does
        self.is_probed = False  # Set during a step whose values are read
        self.only_times = False  # Set if no step will be traced
        self._steps: list[LoggedStep] = []
        self._forgotten = 0
        self._began_ns = time.time_ns()
        self._last_event: Any = None
        self._arrivals: Json = {}

    def __len__(self) -> int:
        return self._forgotten + len(self._steps)

    @property
    def last(self) -> LoggedStep:
        return self._steps[-1]

    def forget_all_but(self, count: int) -> None:
        self._forgotten += len(self._steps[:-count])
        del self._steps[:-count]

    def begin_step(self, is_restart: bool = False) -> None:
        """Our own work between two steps counts for neither."""
        self._began_ns = time.time_ns()
        if is_restart:
            self._last_event, self._arrivals = self._event(), {}

    def note_arrival(self, name: str, is_first: bool) -> None:
        """The step's facts get the time until now, or until the device gets here."""
        if not (is_first and name in self._arrivals):
            self._arrivals[name] = self._event() if self._last_event else time.time_ns() - self._began_ns

    def _event(self) -> Any:
        if self.device.type != "cuda":
            return None
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self.device))
        return event

    def end_step(self, loader: Any, now_ns: int | None = None) -> Scope:
        scope = (_STEP, self._began_ns, now_ns or time.time_ns())
        if self.device.type == "cpu":
            self.device = used_device()
        event = self._event()
        facts = {
            "ns": scope[2] - scope[1],
            "compiled": self.compiles,
            "profiled": self.is_probed or profiling.is_profiling(),
            "workers": 0 if loader is None else loaders.workers_of(loader),
            "ready_batches": 0 if loader is None else loaders.ready_batches(loader),
        }
        arrivals, self._arrivals = self._arrivals, {}
        if self._last_event:
            self._steps.append(LoggedStep(scope, facts, (self._last_event, event), arrivals))
        else:
            self._steps.append(LoggedStep(scope, facts | arrivals, None, {}))
        self._last_event, self.compiles, self.is_probed = event, False, False
        return scope

    def steady_steps(self, is_over: bool = False) -> Json | None:
        """As core/trace/steadiness.h's SteadySteps, among those that the GPU has finished."""
        finished = [
            own.facts for own in itertools.takewhile(lambda own: own.has_finished(is_over), self._steps)
        ]
        return native.call(
            "steady_steps",
            steps=finished,
            is_over=is_over,
            most_compiles=dynamo_events.most_compiles(),
            start_ns=time.process_time_ns() if self.only_times else None,
        )

    def untraced(self, steady: Json, marks: list[Scope]) -> Json:
        steps = self._steps[steady["first"] : steady["first"] + steady["count"]]
        from_ns, to_ns = steps[0].scope[1], steps[-1].scope[2]
        scopes = [step.scope for step in steps] + [
            mark for mark in marks if mark[2] > from_ns and mark[1] < to_ns
        ]
        return {
            "steps_ns": [step.facts["ns"] for step in steps],
            "period": steady["period"],
            **scopes_json(scopes),
        }
