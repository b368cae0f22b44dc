"""Watches one start of the script under some switches: the values of its first steps, and then its time."""

from collections.abc import Callable
from typing import Any

import torch

from fusescope import native
from fusescope.adapters import frameworks, inductor, loaders
from fusescope.adapters.tensors import used_device
from fusescope.agent import variants
from fusescope.agent.turns import TracerInTurn
from fusescope.agent.values import ValueProbe
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.switches.board import Script, obstacle_to
from fusescope.tracing import capacity, hardware
from fusescope.tracing.scopes import Scope
from fusescope.watch.events import Call, Phase
from fusescope.watch.hooks import Watch
from fusescope.watch.module_names import live_modules


class TrialTracer(TracerInTurn):
    """Its request is core/tune/trial.cpp's. Only the first trial is traced, and is asked for obstacles."""

    def __init__(self, watch: Watch, spool: Spool, on_done: Callable[[], None], settings: Json) -> None:
        self._request = request = settings["trial"]
        self._looks_for_clues = bool(request["obstacles_to"])
        super().__init__(watch, spool, on_done, settings)
        self._values = ValueProbe(request["checked_steps"])
        self._steps_before_turn = request["steps_before_turn"]
        self._steps: list[tuple[Json, Json]] = []  # The log's facts, and ours
        self._step_compile_ns = 0
        self._job_steps: int | None = None
        self._epoch_batches: int | None = None
        self._lengths: set[int] = set()
        watch.add(self._values)
        self._traces_early = False
        self._log.only_times = not request["obstacles_to"]
        self._traces_memory = bool(request["obstacles_to"])
        self._compile_ns = 0
        self._peak_bytes: int | None = None
        self._script: Script | None = None
        self._loaders: list[Any] = []
        self._cutter = variants.BatchCutter(request["batch_divisor"])
        self._seeds = self.enter_context(variants.Seeds(request["seeds"]))
        if request["without_chance"]:
            self.enter_context(variants.drawing_alike())

    def call_begins(self, call: Call) -> None:
        if call.phase is Phase.FORWARD and not self._has_begun:
            if self._request["without_chance"]:
                variants.switch_off_dropout(live_modules())
            if self._request["nudge"]:
                variants.nudge_weights(live_modules(), self._request["nudge"])
            if self._request["limit_bytes"]:
                capacity.lower_limit(used_device(), self._request["limit_bytes"])
        if call.phase is Phase.FORWARD and self._request["batch_divisor"] > 1:
            self._cutter.cut((call.args, call.kwargs), live_modules())
        if self._script is None and isinstance(tokens := call.kwargs.get("input_ids"), torch.Tensor):
            self._lengths.add(tokens.shape[-1] if torch.is_grad_enabled() else 0)
        super().call_begins(call)

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        self._loaders += [loader] * (self._script is None)
        return super().iterator_of(loader, make)

    def _compile_ends(self, start_ns: int, end_ns: int) -> None:
        super()._compile_ends(start_ns, end_ns)
        self._compile_ns += (end_ns - start_ns) * (self._steady is None)
        self._step_compile_ns += end_ns - start_ns

    def _advance(self) -> bool:
        if self._values.is_on:
            self._log.is_probed = True
            self._values.end_step()
        elif self._script is None:
            # The probe must cost the timed steps nothing, and the first after it is slow.
            self._watch.remove(self._values)
            self._log.is_probed = True
            optimizers, has_lengths = list(self.optimizers.values()), len(self._lengths) > 1
            self._script = Script(
                self._log.device, optimizers, self._loaders, frameworks.is_generating(), has_lengths
            )
            self._job_steps = frameworks.planned_steps()
            self._epoch_batches = loaders.batches_per_epoch(self.loader)
        return super()._advance()

    def _log_step(self) -> tuple[Scope, bool]:
        """The step that ends now, and whether it is plain."""
        step, is_plain = self._log.end_step(self.loader), self.take_notes().is_plain
        own = {"compile_ns": self._step_compile_ns, "has_event": not is_plain, "waited_ns": self._waited_ns}
        self._steps.append((self._log.last.facts, own))
        self._step_compile_ns = self._waited_ns = 0
        if len(self._log) == self._steps_before_turn:
            native.call("watch_cores")
        return step, is_plain

    def _end_step(self) -> bool:
        return self._trace_on(*self._log_step())

    def _plan_passes(self, on_gpu: bool) -> None:
        self._peak_bytes = self._peak_so_far()
        if self._request["obstacles_to"]:
            super()._plan_passes(on_gpu)

    def _peak_so_far(self) -> int:
        """Tensors alone would leave out what CUDA graphs keep."""
        if self._log.device.type == "cuda":
            return int(torch.cuda.max_memory_reserved(self._log.device))
        return hardware.peak_host_bytes()

    def _obstacle_to(self, name: str) -> str | None:
        try:
            return obstacle_to(name, self._script) if self._script else "the script ended too early"
        except Exception as error:
            return native.summary_of(error)

    def _send_step(self) -> None:
        if self._has_only_failure:
            super()._send_step()
            return
        steady = self._steady or self._log.steady_steps(is_over=True)
        assert steady
        self._log.steady_steps(is_over=True)  # It waits for the times of all steps.
        if self._request["obstacles_to"]:
            super()._send_step()
        switches = self.board.switches if self.board else {}
        result = {
            "rank": self._spool.rank or 0,
            "steps_ns": self._log.untraced(steady, [])["steps_ns"],
            "steady": steady,
            "steps": [
                facts | own | {"ns": max(0, facts["ns"] - own["waited_ns"])} for facts, own in self._steps
            ],
            "job_steps": self._job_steps,
            "epoch_batches": self._epoch_batches,
            "threads": torch.get_num_threads(),
            "core_wait_share": self._core_wait_share,
            "gpu_wait_share": self._gpu_wait_share,
            "compile_s": self._compile_ns / 1e9,
            "cached_graphs": inductor.graphs_from_cache(),
            "peak_bytes": self._peak_bytes or self._peak_so_far(),
            "values": self._values.sketches,
            "model_draws": self._values.model_draws,
            "loader_draws": self._values.loader_draws,
            "seeds": self._seeds.given,
            # Where Dynamo gives no graph, `compile` has changed nothing, and any gain is noise.
            "code": {
                name: switch.code
                for name, switch in switches.items()
                if switch.code
                and (name not in ("compile", "compiled layers") or switch.board.graphs.has_chosen)
            },
            "asides": {
                name: own for name, switch in switches.items() if (own := switch.reason_to_stay_aside)
            },
            "obstacles": {
                name: own for name in self._request["obstacles_to"] if (own := self._obstacle_to(name))
            },
        }
        self._spool.send("trial", result=result)
