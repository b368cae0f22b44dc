"""Notes, for each step, what holds it up besides training, and how much data it gets through."""

import collections
import contextlib
import gc
import operator
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from fusescope.adapters import loaders
from fusescope.adapters.lines import Line, line_json, users_line
from fusescope.native import Json
from fusescope.tracing.phase_marks import COMPILE, PhaseMarks
from fusescope.watch.events import Call, Phase

_OLDEST_GENERATION = 2


def _samples_in(batch: Any) -> int:
    if isinstance(batch, Mapping):
        batch = next(iter(batch.values()), None)
    elif isinstance(batch, list | tuple) and batch:
        batch = batch[0]
    return len(batch) if type(batch) is torch.Tensor and batch.dim() and not batch.is_nested else 0


def _token_shape(call: Call) -> tuple[int, int] | None:
    given: Any = call.kwargs.get("input_ids", call.args[0] if call.args else None)
    is_tokens = type(given) is torch.Tensor and given.dtype in (torch.int64, torch.int32)
    return (*given.shape,) if is_tokens and given.dim() == 2 and not given.is_nested else None


class _Load(NamedTuple):
    ns: int
    line: Line | None
    occasion: str
    count_of_batches: int
    samples: int


class StepNotes:
    """The names of activities and occasions are those of core/model/job.h."""

    def __init__(self) -> None:
        self.pauses: dict[tuple[str, str, Line | None], list[int]] = {}  # To a count and nanoseconds
        self.trains = self.replays_graph = False
        self.calls_without_gradients = self.samples = self.tokens = 0
        self.reader: int | None = None  # The first model that is given tokens with gradients
        self.prompt: tuple[int, int] | None = None  # The shape of the first tokens without
        self.is_plain = True

    def add(self, activity: str, ns: int, line: Line | None, count: int = 1, occasion: str = "extra") -> None:
        total = self.pauses.setdefault((activity, occasion, line), [0, 0])
        total[0] += count
        total[1] += max(0, ns)

    def add_call_without_gradients(self, call: Call) -> None:
        self.calls_without_gradients += 1
        self.prompt = self.prompt or _token_shape(call)

    @property
    def activity(self) -> str:
        if self.trains or self.replays_graph:
            return "train" if self.trains else "other"
        return "evaluate" if self.prompt is None else "decode" if self.prompt[1] == 1 else "prefill"

    @property
    def events(self) -> tuple[int, ...]:
        others = [key for key in list(self.pauses) if key[0] == "save" or key[1] == "restart"]
        return self.calls_without_gradients, len(others), self.activity == "prefill"

    def json(self) -> Json:
        """As core/job/job_log.h's LoggedStep. Without training, the calls are the step's own work."""
        noted = list(self.pauses.items())  # The collector may add one meanwhile.
        pauses = [
            {
                "activity": activity,
                "occasion": occasion,
                "source": line_json(line),
                "count": count,
                "time_ns": ns,
            }
            for (activity, occasion, line), (count, ns) in noted
            if self.trains or activity != "evaluate"
        ]
        tokens = self.tokens or (self.prompt[0] * self.prompt[1] if self.prompt and not self.trains else 0)
        return {"activity": self.activity, "samples": self.samples, "tokens": tokens, "pauses": pauses}


class JobMarks(PhaseMarks):
    def __init__(self) -> None:
        super().__init__()
        self.thread = threading.get_ident()  # That last called a model
        self._notes = StepNotes()
        self._inner_ns = self._inner_before_call_ns = 0  # Of the pauses that can lie within others
        self._is_saving = self._has_trained = False
        self._collection_began_ns: int | None = None
        self._loads: list[_Load] = []  # The next call tells whether they served training.
        self._loads_before_evaluation = 0
        self._restarted: weakref.WeakKeyDictionary[Any, Line | None] = weakref.WeakKeyDictionary()
        self._starting: weakref.WeakSet[Any] = weakref.WeakSet()
        self._evaluation: tuple[int, int, Line | None] | None = None  # Its end and the inner time so far
        self._last_events: collections.deque[tuple[int, ...]] = collections.deque(maxlen=8)

    def call_begins(self, call: Call) -> None:
        self._inner_before_call_ns = self._inner_ns
        if call.phase is Phase.FORWARD:
            self.thread = threading.get_ident()

    def call_ends(self, call: Call) -> None:
        super().call_ends(call)
        if threading.get_ident() != self.thread:  # Such as one that prefetches
            return
        ns = call.end_ns - call.start_ns - (self._inner_ns - self._inner_before_call_ns)
        if call.phase is Phase.INPUT:
            self._batch_came(call, ns)
        elif call.phase is Phase.FORWARD and isinstance(call.subject, torch.cuda.CUDAGraph):
            self._notes.replays_graph = True
            self._notes.trains |= self._has_trained  # The backward is then inside the graph.
        elif call.phase is Phase.FORWARD and not torch.is_grad_enabled():
            self._evaluated(call, ns)
        else:
            self._trained(call)

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        began_ns = time.time_ns()
        iterator = make()
        if loaders.starts_workers_each_epoch(loader) and threading.get_ident() == self.thread:
            line = self._restarted[iterator] = users_line(sys._getframe())
            self._starting.add(iterator)
            self._loads.append(_Load(time.time_ns() - began_ns, line, "restart", 1, 0))
        return iterator

    def _batch_came(self, call: Call, ns: int) -> None:
        iterator = call.subject
        samples = _samples_in(call.result) if loaders.collates(iterator) else 0
        if iterator in self._starting or (call.result is None and iterator in self._restarted):
            self._starting.discard(iterator)
            self._loads.append(_Load(ns, self._restarted[iterator], "restart", 0, samples))
        else:
            self._loads.append(_Load(ns, users_line(sys._getframe()), "extra", 1, samples))
        if call.result is None and self._evaluation and self._notes.calls_without_gradients > 1:
            self._notes.add("evaluate", self._loads.pop().ns, self._evaluation[2], count=0)
        elif call.result is None:  # An epoch of training has ended.
            self._keep_loads()

    def _keep_loads(self) -> None:
        for load in self._loads:
            self._notes.add("load", load.ns, load.line, load.count_of_batches, load.occasion)
            self._notes.samples += load.samples
        self._loads.clear()

    def _evaluated(self, call: Call, ns: int) -> None:
        """What lies between two such calls is part of evaluating. If batches do, so is the first batch."""
        notes = self._notes
        notes.add_call_without_gradients(call)
        if self._evaluation:
            since_ns, inner_ns, line = self._evaluation
            earlier_ns = sum(load.ns for load in self._loads[: self._loads_before_evaluation])
            ns = call.end_ns - since_ns - (self._inner_ns - inner_ns)
            if len(self._loads) > self._loads_before_evaluation:  # A teacher shares the batch of training.
                ns += earlier_ns
                self._loads.clear()
                self._loads_before_evaluation = 0
            notes.add("evaluate", ns, line, count=0)
        else:
            line = users_line(sys._getframe())
            notes.add("evaluate", ns, line)
            self._loads_before_evaluation = len(self._loads)
        self._evaluation = call.end_ns, self._inner_ns, line

    def _trained(self, call: Call) -> None:
        notes, self._evaluation = self._notes, None
        self._keep_loads()
        if call.phase is Phase.BACKWARD:
            notes.trains = self._has_trained = True
            if call.args[1:3] == (True, False):  # It keeps the graph, and makes no new one.
                notes.add("train", 0, users_line(sys._getframe()), occasion="retained graph")
        elif call.phase is Phase.FORWARD and (shape := _token_shape(call)):
            notes.reader = notes.reader or id(call.subject)
            notes.tokens += shape[0] * shape[1] * (notes.reader == id(call.subject))

    def optimizer_begins(self, optimizer: Any) -> None:
        super().optimizer_begins(optimizer)
        self._notes.trains, self._evaluation = True, None

    def _add_inner(self, activity: str, ns: int, line: Line | None) -> None:
        self._notes.add(activity, ns, line)
        self._inner_ns += ns

    @contextlib.contextmanager
    def around_saving(self) -> Iterator[None]:
        if self._is_saving or threading.get_ident() != self.thread:  # In the background, it holds nothing up.
            yield
            return
        self._is_saving, began_ns, inner_ns = True, time.time_ns(), self._inner_ns
        try:
            yield
        finally:
            self._is_saving = False
            ns = time.time_ns() - began_ns - (self._inner_ns - inner_ns)
            self._add_inner("save", ns, users_line(sys._getframe()))

    def compiled(self, start_ns: int, end_ns: int) -> None:
        self.scopes.append((COMPILE, start_ns, end_ns))
        self._add_inner("compile", end_ns - start_ns, users_line(sys._getframe()))

    @contextlib.contextmanager
    def timing_the_collector(self) -> Iterator[None]:
        def collects(phase: str, info: Json) -> None:
            if phase == "start":  # The script's own gc.collect() is found as a line of its code.
                is_due = gc.get_count()[0] >= gc.get_threshold()[0] and gc.isenabled()
                self._collection_began_ns = time.time_ns() if is_due else None
            elif self._collection_began_ns:
                line = users_line(sys._getframe()) if info["generation"] == _OLDEST_GENERATION else None
                self._add_inner("gc", time.time_ns() - self._collection_began_ns, line)

        gc.callbacks.append(collects)
        try:
            yield
        finally:
            gc.callbacks.remove(collects)

    def take_notes(self) -> StepNotes:
        """At a step's end. It is plain if it has no more of any event than the last steps all had."""
        if not self._notes.trains:
            self._keep_loads()
        notes, self._notes, self._evaluation = self._notes, StepNotes(), None
        self._last_events.append(events := notes.events)
        notes.is_plain = all(min(map(operator.sub, own, events)) >= 0 for own in set(self._last_events))
        return notes
