"""The times of the script's steps, taken without making the host wait for the GPU."""

import dataclasses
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
class _Step:
    scope: Scope
    facts: Json  # As core/trace/steadiness.h's WatchedStep
    events: tuple[Any, Any] | None  # On the GPU, which may be several steps behind the host


class StepLog:
    def __init__(self) -> None:
        self.device = torch.device("cpu")
        self.compiles = False  # Set during a step that does
        self.is_probed = False  # Set during a step whose values are read
        self.only_times = False  # Set if no step will be traced
        self._steps: list[_Step] = []
        self._began_ns = time.time_ns()
        self._last_event: Any = None

    def __len__(self) -> int:
        return len(self._steps)

    def begin_step(self, now_ns: int | None = None) -> None:
        """Our own work between two steps counts for neither."""
        self._began_ns = now_ns or time.time_ns()

    def end_step(self, loader: Any, now_ns: int | None = None) -> Scope:
        scope = (_STEP, self._began_ns, now_ns or time.time_ns())
        if self.device.type == "cpu":
            self.device = used_device()
        event = None
        if self.device.type == "cuda":
            event = torch.cuda.Event(enable_timing=True)
            event.record(torch.cuda.current_stream(self.device))
        facts = {
            "ns": scope[2] - scope[1],
            "compiled": self.compiles,
            "profiled": self.is_probed or profiling.is_profiling(),
            "workers": loaders.workers_of(loader),
            "ready_batches": loaders.ready_batches(loader),
        }
        self._steps.append(_Step(scope, facts, (self._last_event, event) if self._last_event else None))
        self._last_event, self.compiles, self.is_probed = event, False, False
        return scope

    def steady_steps(self, is_over: bool = False) -> Json | None:
        """As core/trace/steadiness.h's SteadySteps, among those that the GPU has finished."""
        finished = []
        for step in self._steps:
            if step.events:
                if is_over:
                    step.events[1].synchronize()
                elif not step.events[1].query():
                    break
                step.facts["ns"], step.events = 1e6 * step.events[0].elapsed_time(step.events[1]), None
            finished.append(step.facts)
        return native.call(
            "steady_steps",
            steps=finished,
            is_over=is_over,
            most_compiles=dynamo_events.most_compiles(),
            only_times=self.only_times,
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
