"""One process's capture: its messages to the recorder, and its count of calls and steps."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NoReturn

import torch

from fusescope import availability, errors, native
from fusescope.capture.ending import StopScript, die_silently_with_parent, end_script
from fusescope.capture.module_paths import ModulePaths, Place
from fusescope.capture.replay import Replay
from fusescope.capture.steps import StepEnd, Steps
from fusescope.capture.versions import version_facts
from fusescope.native import Json
from fusescope.torch_versions import untested_warning

_PATIENCE_CALLS = 10


def in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def _rank_in_job() -> int | None:
    distributed = torch.distributed
    is_shared = distributed.is_available() and distributed.is_initialized()
    return distributed.get_rank() if is_shared and distributed.get_world_size() > 1 else None


def _free_gpu_bytes() -> int | None:
    """Asking a GPU that the script does not use would make a context on it."""
    indices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    used = filter(torch.cuda.memory_reserved, indices)
    return min((torch.cuda.mem_get_info(index)[0] for index in used), default=None)


class Session:
    """Appends messages to a file in `spool`, which core/record/capture.cpp reads."""

    def __init__(
        self,
        spool: str,
        regions: str = "auto",
        steps: int | None = None,
        reference: Any = None,
        whole_step: bool = False,
        candidates: bool = False,
    ) -> None:
        self.source = regions
        self.candidates = candidates
        self.replay = Replay() if whole_step else None
        # Set while regions are timed within the model. It brackets a piece of the region that it is given.
        self.mark: Callable[[str], AbstractContextManager[None]] | None = None
        # Times the whole step. It runs once the script has no more to do.
        self.epilogue: Callable[[], None] = lambda: None
        # Takes over once the last step is captured. Without it, the script is stopped.
        self.afterwards: Callable[[], None] | None = None
        self.reference = reference
        self.steps = Steps(self._step_ended, self.notice, self._round_ended)
        self.rank: int | None = None
        self.modules = ModulePaths()
        self.origins: set[str] = set()
        # Set while the uncaptured share is timed. It is given the eager form of each traced graph to run.
        self.run_eagerly: Callable[[Callable[[], Any]], Any] | None = None
        self._path = Path(spool) / f"{os.getpid()}.jsonl"
        self._pid = os.getpid()
        self._last_step = steps  # None where no recorder runs the process
        self._outermost_calls = 0
        self._said: set[str] = set()
        self._regions: set[str] = set()
        self._by_optimizer = False  # Whether one ended the last step
        self._step_calls: Counter[str] = Counter()
        self._round_calls: Counter[str] = Counter()
        self._last_round_calls: Counter[str] = Counter()
        self._round_regions: list[str] = []
        self._stopping = False

    @property
    def active(self) -> bool:
        """Data loader workers and other forks are not part of the step."""
        return os.getpid() == self._pid and not self._stopping and torch.utils.data.get_worker_info() is None

    @property
    def folder(self) -> Path:
        """The recorder's own, which it removes."""
        return self._path.parent.parent

    def send(self, event: str, **fields: Any) -> None:
        with self._path.open("ab") as file:
            file.write(native.encode({"event": event, **fields}) + b"\n")

    def begin(self) -> None:
        """Called at the first sign of a model, by when the script has set its environment."""
        if self._first_time("interpreter"):
            process = {"executable": sys.executable, "environment": dict(os.environ)}
            self.send("interpreter", **process, free_gpu_bytes=_free_gpu_bytes())
            if self._last_step:
                die_silently_with_parent()
            if warning := untested_warning(torch.__version__):
                self.problem("untested torch", warning)
            if obstacle := availability.gpu_obstacle():
                self.problem(
                    "unusable GPU", f"This machine has a GPU, but the script cannot use it: {obstacle}."
                )
        if self.rank is None and (rank := _rank_in_job()) is not None:
            self.rank = rank
            local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or torch.distributed.get_world_size())
            self.send("rank", rank=rank, local_ranks=local_ranks)

    def notice(self, message: str, topic: str = "") -> None:
        """Once for each message, or for each topic."""
        if self._first_time(topic or message):
            self.send("notice", message=message)

    def problem(self, kind: str, message: str, severity: str = "warning", once: bool = False) -> None:
        if self._first_time(message) or not once:
            self.send("problem", problem={"severity": severity, "kind": kind, "message": message})

    def problem_from(self, error: BaseException, kind: str, what: str, severity: str = "warning") -> None:
        """Says `what` and the error's telling line, and keeps its whole text."""
        problem = {"severity": severity, "kind": kind, "message": f"{what}: {errors.summary_of(error)}"}
        self.send("problem", problem=problem | {"error": errors.whole_text_of(error)})

    def chose(self, source: str, reason: str) -> None:
        if self._first_time(f"source {source}"):
            self.send("facts", facts=[{"section": "run", "name": f"{source} regions", "value": reason}])
            self.notice(f"Taking {source} regions: {reason}.")

    def add_region(
        self,
        definition: Json,
        lines: list[Json],
        origin: str,
        incumbent: str | None,
        module: Place | None = None,
    ) -> str | None:
        """Returns the region's id, or None if it does no work."""
        region = native.call("finish_region", definition=definition, lines=lines)
        if region and region["id"] not in self._regions:
            self._regions.add(region["id"])
            self.origins.add(origin)
            direction = "backward" if in_backward() else "forward"
            region["module"], region["module_class"] = module or (None, None)
            self.send(
                "region", region=region | {"origin": origin, "direction": direction, "incumbent": incumbent}
            )
        return region["id"] if region else None

    def traced(self, compiled: Callable[..., Any], eager: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if self.run_eagerly:
                return self.run_eagerly(lambda: eager(*args, **kwargs))
            return compiled(*args, **kwargs)

        return call

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """No worker runs meanwhile. Within fusescope.record, none has started."""
        grant = self.folder / "quiet"
        self.send("wants_device")
        while self._last_step and not grant.exists():
            time.sleep(0.02)
        try:
            yield
        finally:
            if self._last_step:
                grant.unlink(missing_ok=True)
            self.send("releases_device")

    def count(self, region_ids: Iterable[str]) -> None:
        for region_id in region_ids:
            self._step_calls[region_id] += 1
            self._round_calls[region_id] += 1
            if region_id in self._regions and not self._stopping:
                self._round_regions.append(region_id)

    def seems_without_regions(self) -> bool:
        """Asked once for each outermost call."""
        self._outermost_calls += 1
        return not self._regions and self._outermost_calls > _PATIENCE_CALLS

    def enter(self, callee: Hashable) -> None:
        """Before each outermost call."""
        self.begin()
        if not in_backward():
            self.steps.call_begins(callee, after_work=bool(self._round_calls))

    def finish(self) -> None:
        if os.getpid() != self._pid or not self._regions or not self._first_time("finish"):
            return
        self._send_round(self.steps.count)
        if not self._by_optimizer and self._round_calls:
            self.send("calls", calls=self._round_calls)
        self.send("facts", facts=version_facts())

    def conclude(self) -> None:
        """Nothing that befalls this process during the epilogue counts against the script."""
        self.finish()
        if self.replay and self.rank is not None:
            message = "The whole step was not timed: a replay on one rank would leave the others waiting."
            self.problem("whole step", message, "info", once=True)
        elif self.active and self.replay and self.replay.has_calls:
            self._stopping = True
            self.send("epilogue_begins")
            self.epilogue()
            self.send("epilogue_ends")

    def fail(self, message: str) -> None:
        self.send("failed", message=message)
        self.stop()

    def _first_time(self, key: str) -> bool:
        is_new = key not in self._said
        self._said.add(key)
        return is_new

    def _send_round(self, step: int) -> None:
        if self._round_regions:
            self.send("round", step=step, regions=self._round_regions)
            self._round_regions = []

    def _round_ended(self) -> None:
        self._send_round(self.steps.count)
        self._last_round_calls, self._round_calls = self._round_calls, Counter()
        if self.replay:
            self.replay.end_round()
        if self.steps.count == 0:  # The best guess at a step, should none ever end
            self.send("calls", calls=self._last_round_calls)

    def _step_ended(self, step: StepEnd) -> None:
        if not self.active:
            return
        self._send_round(step.number - 1)
        self._by_optimizer = step.cause != "calls"
        if self.replay:
            self.replay.end_step(self._by_optimizer, in_backward())
        if calls := self._step_calls if self._by_optimizer else self._last_round_calls:
            self.send("calls", calls=calls)
        self._step_calls, self._round_calls = Counter(), Counter()
        if self._last_step and step.number >= self._last_step:
            try:
                self.finish()
                if not self.afterwards:
                    self.notice(f"Stopping the script after step {step.number}. --steps changes that.")
                self.send("stopped")
                self.conclude()
                if self.afterwards:
                    self._stopping = True
                    self.notice("Letting the script go on with its own compilers, to trace its real step.")
                    self.afterwards()
                    return
            except Exception as error:  # In the script, it would start the handlers.
                self.problem_from(error, "whole step", "Capture could not be concluded")
            self.stop()

    def stop(self) -> NoReturn:
        self._stopping = True
        if self._last_step:
            end_script(self.send)
        raise StopScript
