"""One process's capture: the regions that it has found, and how often each is called."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from fusescope import native
from fusescope.adapters.versions import version_facts
from fusescope.native import Json
from fusescope.regions.capture.module_paths import ModulePaths
from fusescope.spool import Spool
from fusescope.watch.hooks import in_backward
from fusescope.watch.module_names import Place
from fusescope.watch.steps import StepEnd

_PATIENCE_CALLS = 10


class StopScript(SystemExit):
    """Ends the script as sys.exit would: quietly, and with its clean-up."""


def _raise_stop() -> None:
    raise StopScript


class Session:
    """`source` says who cuts the regions. `stop` ends the script, and never returns."""

    def __init__(
        self,
        spool: Spool,
        source: str = "auto",
        reference: Any = None,
        stop: Callable[[], None] = _raise_stop,
        is_recorded: bool = True,
    ) -> None:
        self.spool = spool
        self.source = source
        self.reference = reference
        self.modules = ModulePaths()
        self.is_marking = False  # Set while regions are timed within the model
        self.needs_kernels = True  # If not, eager ops may stand in for those of nvFuser.
        self.faulting: list[str] = []  # Digests of the definitions that have ended earlier starts
        self.has_thunder_failed = False  # In an earlier start
        self._stop = stop
        self._pid = os.getpid()
        self._outermost_calls = 0
        self._regions: set[str] = set()
        self._steps = 0
        self._by_optimizer = False  # Whether one ended the last step
        self._step_calls: Counter[str] = Counter()
        self._round_calls: Counter[str] = Counter()
        self._last_round_calls: Counter[str] = Counter()
        self._round_regions: list[str] = []
        self._round_grad_modes: set[bool] = set()
        self._is_finished = not is_recorded

    @property
    def is_in_this_process(self) -> bool:
        return os.getpid() == self._pid

    @property
    def has_regions(self) -> bool:
        return bool(self._regions)

    @property
    def has_seen_work(self) -> bool:
        return bool(self._round_calls)

    def marking(self, region_id: str | None = None) -> AbstractContextManager[Any]:
        """Around a piece of that region, or else a whole graph. core/trace/step_profile.cpp reads it."""
        if not self.is_marking:
            return nullcontext()
        if region_id:
            self._round_calls[region_id] += 1  # Without an optimizer, only a round with work ends a step.
        return torch.profiler.record_function(f"fusescope/{region_id or ''}")

    def chose(self, source: str, reason: str) -> None:
        if self.spool.is_first(f"source {source}"):
            self.spool.send("facts", facts=[{"section": "run", "name": f"{source} regions", "value": reason}])
            self.spool.notice(f"Taking {source} regions: {reason}.")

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
        if region and region["id"] not in self._regions and not self._is_finished:
            self._regions.add(region["id"])
            direction = "backward" if in_backward() else "forward"
            region["module"], region["module_class"] = module or (None, None)
            self.spool.send(
                "region", region=region | {"origin": origin, "direction": direction, "incumbent": incumbent}
            )
        return region["id"] if region else None

    def count(self, region_ids: Iterable[str]) -> None:
        for region_id in region_ids:
            self._step_calls[region_id] += 1
            self._round_calls[region_id] += 1
            if region_id in self._regions and not self._is_finished:
                self._round_regions.append(region_id)

    def model_begins(self) -> None:
        self._round_grad_modes.add(torch.is_grad_enabled())

    def seems_without_regions(self) -> bool:
        """Asked once for each outermost call."""
        self._outermost_calls += 1
        return not self._regions and self._outermost_calls > _PATIENCE_CALLS

    def round_ends(self) -> None:
        self._send_round()
        self._last_round_calls, self._round_calls = self._round_calls, Counter()
        if self._steps == 0:  # The best guess at a step, should none ever end
            self._send_calls(self._last_round_calls)

    def step_ends(self, step: StepEnd) -> None:
        self._send_round()
        self._steps += 1
        self._by_optimizer = step.cause != "calls"
        self._send_calls(self._step_calls if self._by_optimizer else self._last_round_calls)
        self._step_calls, self._round_calls = Counter(), Counter()

    def step_restarts(self) -> None:
        self._send_round()
        self._step_calls, self._round_calls = Counter(), Counter()

    def finish(self) -> None:
        """What runs afterwards is neither added nor counted."""
        if self.is_in_this_process and self._regions and not self._is_finished:
            self._send_round()
            if not self._by_optimizer:
                self._send_calls(self._round_calls)
            self.spool.send("facts", facts=version_facts())
        self._is_finished = True

    def fail(self, message: str) -> None:
        self.spool.send("failed", message=message)
        self._stop()

    def _send_calls(self, calls: Counter[str]) -> None:
        if calls and not self._is_finished:
            self.spool.send("calls", calls=calls)

    def _send_round(self) -> None:
        if self._round_regions and not self._is_finished:
            self.spool.send(
                "round",
                step=self._steps,
                regions=self._round_regions,
                is_without_gradients=self._round_grad_modes == {False},
            )
        self._round_regions, self._round_grad_modes = [], set()
