"""One process's capture: its messages to the recorder, and its count of calls and steps."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import torch

from fusescope import native
from fusescope.capture.replay import Replay
from fusescope.capture.versions import version_facts
from fusescope.native import Json
from fusescope.torch_versions import untested_warning

_GRACE_S = 15


class StopScript(SystemExit):
    """Ends the script as sys.exit would: quietly, and with its clean-up."""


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
        self.reference = reference
        self.has_optimizer = False
        self.rank: int | None = None
        self.origins: set[str] = set()
        # Set while the uncaptured share is timed. It is given the eager form of each traced graph to run.
        self.run_eagerly: Callable[[Callable[[], Any]], Any] | None = None
        self._path = Path(spool) / f"{os.getpid()}.jsonl"
        self._pid = os.getpid()
        self._steps = steps
        self._said: set[str] = set()
        self._regions: set[str] = set()
        self._stepping_optimizer: int | None = None
        self._optimizer_steps = 0
        self._calls_since_optimizer: Counter[str] = Counter()
        self._call_steps = 0
        self._calls_since_entry: Counter[str] = Counter()
        self._entered: set[object] = set()
        self._stopping = False

    @property
    def active(self) -> bool:
        """Data loader workers and other forks are not part of the step."""
        return os.getpid() == self._pid and not self._stopping and torch.utils.data.get_worker_info() is None

    def send(self, event: str, **fields: Any) -> None:
        with self._path.open("ab") as file:
            file.write(native.encode({"event": event, **fields}) + b"\n")

    def begin(self) -> None:
        """Called at the first sign of a model, by when the script has set its environment."""
        if self._first_time("interpreter"):
            process = {"executable": sys.executable, "environment": dict(os.environ)}
            self.send("interpreter", **process, free_gpu_bytes=_free_gpu_bytes())
            if warning := untested_warning(torch.__version__):
                self.problem("untested torch", warning)
        if self.rank is None and (rank := _rank_in_job()) is not None:
            self.rank = rank
            self.send("rank", rank=rank)

    def notice(self, message: str) -> None:
        if self._first_time(message):
            self.send("notice", message=message)

    def problem(self, kind: str, message: str, severity: str = "warning", once: bool = False) -> None:
        if self._first_time(message) or not once:
            self.send("problem", problem={"severity": severity, "kind": kind, "message": message})

    def chose(self, source: str, reason: str) -> None:
        if self._first_time(f"source {source}"):
            self.send("facts", facts=[{"section": "run", "name": f"{source} regions", "value": reason}])
            self.notice(f"Taking {source} regions: {reason}.")

    def add_region(
        self, definition: Json, lines: list[Json], origin: str, incumbent: str | None
    ) -> str | None:
        """Returns the region's id, or None if it does no work."""
        region = native.call("finish_region", definition=definition, lines=lines)
        if region and region["id"] not in self._regions:
            self._regions.add(region["id"])
            self.origins.add(origin)
            direction = "backward" if in_backward() else "forward"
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
        grant = self._path.parent.parent / "quiet"
        self.send("wants_device")
        while self._steps and not grant.exists():
            time.sleep(0.02)
        try:
            yield
        finally:
            if self._steps:
                grant.unlink(missing_ok=True)
            self.send("releases_device")

    def count(self, region_ids: Iterable[str]) -> None:
        for region_id in region_ids:
            self._calls_since_optimizer[region_id] += 1
            self._calls_since_entry[region_id] += 1

    def enter(self, callee: object) -> None:
        """Without an optimizer, a step ends when an outermost callee comes again, after its backward."""
        self.begin()
        if self._optimizer_steps or in_backward():
            return
        if callee in self._entered and self._calls_since_entry:
            self._call_steps += 1
            self._entered.clear()
            if self.replay:
                self.replay.end_step(by_optimizer=False)
            self._end_step(self._calls_since_entry, 0 if self.has_optimizer else self._call_steps)
        self._entered.add(callee)

    def optimizer_stepped(self, optimizer: object) -> None:
        """Of several optimizers, the first one's steps are counted."""
        self._stepping_optimizer = self._stepping_optimizer or id(optimizer)
        if self.active and id(optimizer) == self._stepping_optimizer:
            self._optimizer_steps += 1
            if self.replay:
                self.replay.end_step(by_optimizer=True)
            self._end_step(self._calls_since_optimizer, self._optimizer_steps)
        elif self._stopping:
            raise StopScript

    def finish(self) -> None:
        if os.getpid() != self._pid or not self._regions or not self._first_time("finish"):
            return
        if not self._optimizer_steps and self._calls_since_entry:
            self.send("calls", calls=self._calls_since_entry)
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
        self._stop()

    def _first_time(self, key: str) -> bool:
        is_new = key not in self._said
        self._said.add(key)
        return is_new

    def _end_step(self, calls: Counter[str], steps_done: int) -> None:
        if calls:
            self.send("calls", calls=calls)
        calls.clear()
        if self._steps and steps_done >= self._steps:
            self.finish()
            self.notice(f"Stopping the script after step {steps_done}. --steps changes that.")
            self.send("stopped")
            self.conclude()
            self._stop()

    def _stop(self) -> None:
        self._stopping = True
        if self._steps:
            # A script may catch the exception, or hang on its way out.
            watchdog = threading.Timer(_GRACE_S, os._exit, [0])
            watchdog.daemon = True
            watchdog.start()
        raise StopScript
