"""Waits until the script's steps are steady, traces a few more, and reports them."""

import contextlib
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator

import torch

from fusescope import availability, native
from fusescope.adapters import cupti, dynamo_events, inductor_sites, profiling
from fusescope.adapters.versions import version_facts
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.tracing import hardware
from fusescope.tracing.clues import Clues
from fusescope.tracing.job_marks import JobMarks
from fusescope.tracing.memory import MemoryWatch, ending_error
from fusescope.tracing.passes import Pass
from fusescope.tracing.scopes import Scope
from fusescope.tracing.step_log import StepLog
from fusescope.watch.events import Call, Phase
from fusescope.watch.hooks import Watch
from fusescope.watch.module_names import ModuleNames, live_modules
from fusescope.watch.steps import StepEnd

_SLOW_STEP_NS = 5e8  # From here on, one traced step has to do.
_STEPS_FOR_RANKS_TO_HEAR = 2
_LEAST_STEPS_BEFORE_FAILURE = 5  # Fewer are all warm-up, and their time is not told.
_STEPS_BEFORE_TRIALS = 2
_LEAST_STEPS_FOR_TRIALS = 30


class Tracer(JobMarks, contextlib.ExitStack):
    """Must be made before the script compiles anything. It reports, and calls `on_done`, once it has enough.

    That is after `last_step` at the latest. `script_steps` says that the script ends after so many.
    """

    _looks_for_clues = True  # Only findings need them.

    def __init__(
        self,
        watch: Watch,
        spool: Spool,
        on_done: Callable[[], None],
        last_step: int | None = None,
        script_steps: int | None = None,
    ) -> None:
        super().__init__()
        self._watch, self._spool, self._on_done = watch, spool, on_done
        self._last_step, self._script_steps = last_step, script_steps
        self._compiles = self.enter_context(
            dynamo_events.CompileEvents(self._compile_begins, self._compile_ends)
        )
        self._log = StepLog()
        self._pid: int | None = os.getpid()  # While it is watching
        self._has_begun = False
        self._steady: Json | None = None
        self._memory: Json | None = None
        self._core_wait_share: float | None = None
        self._paused_s = 0.0  # While other starts had their turn
        self._gpu_wait_share: float | None = None
        self._passes: list[Pass] = []  # That have started
        self._planned: list[Pass] = []
        self._is_starting_pass = self._meets_profiler = False
        self._traces_early = True
        self._may_disturb = True  # Whether the script will be ended anyway
        self._peaks: Json | None = None
        self._compiles.start()
        self.enter_context(inductor_sites.sites_in_generated_code())
        self.enter_context(profiling.before_profilers_start(self._profiler_starts))
        self._memory_watch = self.enter_context(contextlib.closing(MemoryWatch(spool)))
        self._traces_memory = True
        self._has_failed_call = False
        self._clues = self.enter_context(Clues(spool.workspace))
        if not self._looks_for_clues:
            self._clues.close()
        for listener in (self, self._clues)[: 1 + self._looks_for_clues]:
            watch.add(listener)
            self.callback(watch.remove, listener)

    @property
    def is_watching(self) -> bool:
        return self._pid == os.getpid()

    def notice(self, message: str) -> None:
        self._spool.notice(message)

    @property
    def _step_number(self) -> int:
        return len(self._log) + self._has_begun

    @property
    def _has_only_failure(self) -> bool:
        return self._memory_watch.failure is not None and len(self._log) < _LEAST_STEPS_BEFORE_FAILURE

    def report(self, is_ending: bool = True) -> None:
        """With what has been seen so far. `is_ending` says that the script or its traced block is."""
        if not self.is_watching:
            return
        self._pid = None
        self._watch.remove(self)
        self._watch.remove(self._clues)
        try:
            self._memory_watch.script_fails(
                ending := ending_error() if is_ending else None, self._step_number
            )
            self._clues.settings.stop_trying()
            self._stop_pass(is_last=True)
            self._memory_watch.close()
            has_failed = self._has_failed_call or isinstance(ending, Exception)
            if len(self._log) == 0 and self.scopes and not has_failed:
                self._log.end_step(None, max(end_ns for _, _, end_ns in self.scopes))
            if len(self._log) > 0 or self._memory_watch.failure:
                self._send_step()
        except Exception as error:  # In the script, it would start the handlers.
            self._spool.problem(
                "real step", f"The real step could not be traced: {native.summary_of(error)}", "error"
            )

    def call_begins(self, call: Call) -> None:
        super().call_begins(call)
        if call.phase is Phase.FORWARD and not self._has_begun:
            self._has_begun = True
            self._spool.begin()
            if len(self._log) == 0:  # What came before the first call is the script's start-up.
                self._log.begin_step()

    def call_ends(self, call: Call) -> None:
        super().call_ends(call)
        if call.error is not None and call.phase is not Phase.INPUT:
            self._has_failed_call = True
            self._memory_watch.call_fails(call.error, self._step_number)
        elif self._has_failed_call and call.phase in (Phase.FORWARD, Phase.BACKWARD):  # The script goes on.
            self._has_failed_call, self._memory_watch.failure = False, None

    def _running_pass(self) -> Pass | None:
        return self._passes[-1] if self._passes and self._passes[-1].is_running else None

    @property
    def _is_step_altered(self) -> bool:
        return self._running_pass() is not None or self._clues.settings.is_trying

    def _compile_begins(self) -> None:
        if (running := self._running_pass()) and running.frames:
            running.frames.pause()

    def _compile_ends(self, start_ns: int, end_ns: int) -> None:
        self._log.compiles = True
        self.compiled(start_ns, end_ns)
        if (running := self._running_pass()) and running.frames:
            running.frames.resume()

    def _profiler_starts(self) -> None:
        """Two cannot run at once, and the script's must not fail."""
        if self.is_watching and not self._is_starting_pass:
            self._stop_pass(is_last=False)
            self._planned.clear()
            self._meets_profiler = True
            self._spool.problem(
                "real step",
                "The script starts torch.profiler, which slows its steps and can keep them untraced. "
                "Take it out, and trace again.",
                once=True,
            )

    def step_ends(self, _: StepEnd) -> None:
        if not self.is_watching:
            return
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            # From now on the optimizer steps inside a CUDA graph, where no hook runs.
            self._log.compiles, self._watch.steps.awaits_optimizer = True, False
            return
        try:
            goes_on = self._advance()
        except Exception as error:
            self._spool.problem("real step", f"Tracing stopped early: {native.summary_of(error)}")
            goes_on = False
        self._memory_watch.failure = None
        if goes_on:
            has_paused = self._traces_memory and self._memory_watch.step_ends(
                len(self._log), self._log.device
            )
            if self._looks_for_clues:
                self._clues.next_step(len(self._log) + 1, is_timed=not self._is_step_altered)
            self._log.begin_step(is_restart=has_paused)
        else:
            self.report(is_ending=False)
            self._on_done()

    def step_restarts(self) -> None:
        self.take_notes()
        self._log.begin_step(is_restart=True)

    def _advance(self) -> bool:
        """Returns whether more steps are needed."""
        return self._trace_on(self._log.end_step(self.loader), self.take_notes().is_plain)

    def _trace_on(self, step: Scope, is_plain: bool) -> bool:
        self._spool.begin()
        if running := self._running_pass():
            running.add_step(step, is_plain)
            if not running.is_complete:
                return True
            self._stop_pass(is_last=not self._planned)
        if len(self._log) == self._last_step:
            return False
        on_gpu = self._log.device.type == "cuda"
        if len(self._log) == 1:
            native.call("watch_cores")
        if len(self._log) == 1 and on_gpu and self._may_disturb:
            torch.cuda.reset_peak_memory_stats(self._log.device)
        elif len(self._log) == 1 and self._traces_early and not on_gpu:
            # The script may be short. On a GPU this has to wait, since a profiler leaves launches slower.
            self._start_pass(Pass(has_detail=True, on_gpu=False, steps=1, lead_in=0))
            return True
        if self._tries_settings():
            self._log.is_probed = True
            return True
        if self._steady is None:
            if not self._is_time_to_trace():
                return True
            self._look_for_neighbours()
            self._plan_passes(on_gpu)
        return bool(self._planned) and self._start_pass(self._planned.pop(0))

    def _tries_settings(self) -> bool:
        """Only in a script that will be ended anyway: a training that goes on must keep its settings."""
        last_step = min(self._last_step or math.inf, self._script_steps or math.inf)
        may_try = self._may_disturb and self._traces_early and last_step >= _LEAST_STEPS_FOR_TRIALS
        if may_try and len(self._log) == _STEPS_BEFORE_TRIALS:
            self._clues.settings.plan_trials(is_compiled=bool(self._compiles.backends))
        return self._clues.settings.try_next_step(self._log.device, self._spool.rank is not None)

    def _is_nearly_over(self) -> bool:
        return self._script_steps is not None and len(self._log) >= self._script_steps - 1

    def _is_time_to_trace(self, is_due: bool = False) -> bool:
        """A rank that starts a profiler holds up the others, so all have to do it after the same step."""
        steady = self._log.steady_steps(is_over=is_due or self._is_nearly_over())
        if self._spool.rank is not None:
            proposal = len(self._log) + _STEPS_FOR_RANKS_TO_HEAR if steady else None
            last_step = profiling.agreed_number("fusescope last untraced step", proposal)
            if last_step is None or len(self._log) < last_step:
                return False
            steady = steady or self._log.steady_steps(is_over=True) | {"doubt": None}  # type: ignore[operator]
        self._steady = steady
        return steady is not None

    def _look_for_neighbours(self) -> None:
        """Right after the timed steps, since the probe would disturb them."""
        self._core_wait_share = native.call("core_wait_share", paused_s=self._paused_s)
        try:
            self._gpu_wait_share = hardware.gpu_wait_share(self._log.device)
        except native.MeasureError as error:
            self._spool.problem_from(error, "real step", "Other programs on the GPU would go unseen", "info")

    def _plan_passes(self, on_gpu: bool) -> None:
        assert self._steady
        self._memory = hardware.memory_of(self._log.device, live_modules(), self.optimizers.values())
        steps_ns = self._log.untraced(self._steady, [])["steps_ns"]
        is_slow = statistics.mean(steps_ns) > _SLOW_STEP_NS and self._spool.rank is None
        if self._steady["keeps_compiling"] or self._is_nearly_over():
            self._planned = [Pass(True, on_gpu, steps=1, lead_in=0)]
        else:
            steps, lead_in = (1, int(on_gpu)) if is_slow else (2, 1)
            self._planned = [
                Pass(has_detail, on_gpu, steps, lead_in) for has_detail in (True, False)[: 1 + on_gpu]
            ]

    def _start_pass(self, planned: Pass) -> bool:
        if profiling.is_profiling():
            return False
        if planned.frames:
            with self._optional_clues():
                self._clues.pass_begins()
            if self._traces_memory:
                self._memory_watch.pass_begins(planned, len(self._log), self._log.device)
        self._is_starting_pass = True
        try:
            planned.start(self._spool.workspace / f"pass-{os.getpid()}-{len(self._passes)}.json")
        finally:
            self._is_starting_pass = False
        self._passes.append(planned)
        return True

    def _stop_pass(self, is_last: bool) -> None:
        if running := self._running_pass():
            goes_on = is_last and not self._may_disturb and self._log.device.type == "cuda"
            with cupti.detaching() if goes_on else contextlib.nullcontext():
                running.stop()
            self._memory_watch.pass_ends(running)
            if running.frames:
                with self._optional_clues():
                    self._clues.pass_ends(running.frames, self._log.device)

    @contextlib.contextmanager
    def _optional_clues(self) -> Iterator[None]:
        """They read the script's tensors, of which there are odd kinds."""
        try:
            yield
        except Exception as error:
            message = f"Some causes could not be looked for: {native.summary_of(error)}"
            self._spool.problem("real step", message, "info", once=True)

    def _detail_pass(self) -> Pass | None:
        return next((own for own in reversed(self._passes) if own.frames and own.steps), None)

    def _untraced(self) -> tuple[Json, Json]:
        """The typical steps, and what else they tell of the real step. Doubts about them are sent."""
        steady = self._steady or self._log.steady_steps(is_over=True)
        assert steady
        if steady["doubt"]:
            self._spool.problem("unsteady step", f"The steps did not become steady: {steady['doubt']}.")
        return self._log.untraced(steady, self.scopes), {}

    def _seen(self) -> Json:
        """As core/import/live_step.h takes it."""
        modules, device, detail = live_modules(), self._log.device, self._detail_pass()
        names = ModuleNames(modules)
        if self._has_only_failure:
            self._spool.send("facts", facts=version_facts())
            return {"memories": self._memory_watch.profiles(names, lambda own: own.seen(self.scopes, names))}
        timeline = next((own for own in self._passes if not own.frames and own.is_complete), None)
        passes: Json = {
            name: own and own.seen(self.scopes, names)
            for name, own in (("detail", detail), ("timeline", timeline))
        }
        if detail and self._peaks is None:
            self._peaks = hardware.peaks_of(device, detail.math_dtypes)
        untraced, more = self._untraced()
        known = {
            "device": str(device),
            "rank": self._spool.rank,
            "compiler": " and ".join(sorted(self._compiles.backends)) or "eager",
            "compiles": self._compiles.events(
                [(own.source, own.code) for own in self._watch.compiled if own.source and not own.was_called]
            ),
            "modules": names.tree(len(detail.kept_steps)) if detail else [],
            "memory": self._memory or hardware.memory_of(device, modules, self.optimizers.values()),
            "clues": self._clues.clues(names.paths()),
            "calls": self._clues.shapes.calls(),
            **(self._peaks or {}),
            **more,
        }
        self._spool.send("facts", facts=version_facts())
        if not detail and not self._meets_profiler:
            self._spool.problem(
                "real step",
                "No step's ops could be traced, so the phases are as the host spends them. "
                "Let the script run for 25 steps.",
            )
        shares = {"core_wait_share": self._core_wait_share, "gpu_wait_share": self._gpu_wait_share}
        memories = self._memory_watch.profiles(
            names, lambda own: passes["detail"] if own is detail else own.seen(self.scopes, names)
        )
        return {"known": known, "memories": memories, "untraced": untraced, **shares, **passes}

    def _runs_to_keep(self, own: str) -> list[str]:
        return [own]

    def _send_step(self) -> None:
        run = str(self._spool.workspace / f"real-step-{os.getpid()}-{time.time_ns()}")
        device = self._log.device
        native.call("save_real_step", output=run, **self._seen())
        self._spool.send(
            "real_step",
            runs=self._runs_to_keep(run),
            steps=len(self._log),
            gpu_bytes=torch.cuda.max_memory_reserved(device) if device.type == "cuda" else 0,
            host_bytes=hardware.peak_host_bytes(),
            has_thunder=availability.is_thunder_installed(),
        )
