"""Watches one start of the script under some switches: the values of its first steps, and then its time."""

import resource
import time
from collections.abc import Hashable

import torch

from fusescope import native
from fusescope.adapters import inductor, loaders
from fusescope.capture.session import Session
from fusescope.native import Json
from fusescope.switches.board import Script, Switchboard, obstacle_to
from fusescope.tracing.module_names import live_modules
from fusescope.tracing.tracer import Tracer
from fusescope.tuning import variants
from fusescope.tuning.values import ValueProbe

_HEARTBEAT_S = 1.0


class TrialTracer(Tracer):
    """`request` is core/tune/trial.cpp's. Only the first trial is traced, and is asked for obstacles."""

    def __init__(self, session: Session, last_step: int, request: Json) -> None:
        super().__init__(session, last_step)
        self.board: Switchboard | None = None
        self._request = request
        self._values = self.enter_context(ValueProbe(request["checked_steps"]))
        self._marks.on_result = torch.compiler.disable(self._values.saw)
        self._traces_early = False
        self._log.only_times = not request["obstacles_to"]
        self._compile_ns = 0
        self._peak_bytes: int | None = None
        self._script: Script | None = None
        self._heard_s = 0.0
        variants.seed_everything()
        if request["obstacles_to"]:
            self.enter_context(loaders.keeping_loaders())
        if request["eager"]:
            torch.compiler.set_stance("force_eager")

    def _call_begins(self, callee: Hashable) -> None:
        if self.is_watching and not self._has_begun:
            if self._request["without_dropout"]:
                variants.switch_off_dropout(live_modules())
            if self._request["nudge"]:
                variants.nudge_weights(live_modules(), self._request["nudge"])
        super()._call_begins(callee)
        self._values.call_begins()

    def _compile_begins(self) -> None:
        super()._compile_begins()
        self._session.send("compiling")

    def _compile_ends(self, start_ns: int, end_ns: int) -> None:
        super()._compile_ends(start_ns, end_ns)
        self._compile_ns += (end_ns - start_ns) * (self._steady is None)
        self._session.send("progress")

    def _advance(self) -> bool:
        if time.monotonic() - self._heard_s > _HEARTBEAT_S:
            self._heard_s = time.monotonic()
            self._session.send("progress")
        if self._values.is_on:
            self._log.is_probed = True
            self._values.step_ends()
        elif self._marks.on_result:  # It must cost the timed steps nothing, and the first after it is slow.
            self._marks.on_result, self._log.is_probed = None, True
        if self._script is None and not self._values.is_on and self._request["obstacles_to"]:
            used = loaders.loaders_behind(self._marks.loader)
            self._script = Script(self._log.device, list(self._marks.optimizers.values()), used)
        return super()._advance()

    def _plan_passes(self, on_gpu: bool) -> None:
        self._peak_bytes = self._peak_so_far()
        if self._request["obstacles_to"]:
            super()._plan_passes(on_gpu)

    def _peak_so_far(self) -> int:
        """Tensors alone would leave out what CUDA graphs keep."""
        if self._log.device.type == "cuda":
            return int(torch.cuda.max_memory_reserved(self._log.device))
        return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def _obstacle_to(self, name: str) -> str | None:
        try:
            return obstacle_to(name, self._script) if self._script else "the script ended too early"
        except Exception as error:
            return native.summary_of(error)

    def _send_step(self) -> None:
        steady = self._steady or self._log.steady_steps(is_over=True)
        assert steady
        if self._request["obstacles_to"]:
            super()._send_step()
        switches = self.board.switches if self.board else {}
        result = {
            "rank": self._session.rank or 0,
            "steps_ns": self._log.untraced(steady, [])["steps_ns"],
            "steady": steady,
            "gpu_wait_share": self._gpu_wait_share,
            "compile_s": self._compile_ns / 1e9,
            "cached_graphs": inductor.graphs_from_cache(),
            "peak_bytes": self._peak_bytes or self._peak_so_far(),
            "values": self._values.sketches,
            "is_random": self._values.is_random,
            "code": {name: switch.code for name, switch in switches.items() if switch.code},
            "obstacles": {
                name: own for name in self._request["obstacles_to"] if (own := self._obstacle_to(name))
            },
        }
        self._session.send("trial", result=result)
