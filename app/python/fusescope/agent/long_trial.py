"""A trial that runs for some seconds, and whose mean step counts."""

from collections.abc import Callable
from typing import Any

import torch

from fusescope.adapters import profiling
from fusescope.agent.trial import TrialTracer
from fusescope.watch.events import Call, Phase

_MOST_STEPS = 20_000


class LongTrial(TrialTracer):
    """What watching costs would lower the gain of short steps, so it notes only which steps are not plain."""

    hears_only_models = True
    _watched_s = 0.0
    _last_watched: int | None = None

    def call_begins(self, call: Call) -> None:
        if self._script is None:
            super().call_begins(call)
        if not torch.is_grad_enabled() and call.phase is Phase.FORWARD:
            self._notes.add_call_without_gradients(call)

    def call_ends(self, call: Call) -> None: ...

    def compiled_call_ran(self, start_ns: int, end_ns: int) -> None: ...

    def optimizer_begins(self, _: Any) -> None:
        self._notes.trains = True

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        iterator = super().iterator_of(loader, make)
        self._keep_loads()
        return iterator

    def _end_step(self) -> bool:
        compile_ns = self._step_compile_ns
        (_, start_ns, end_ns), _ = self._log_step()
        steps = len(self._steps) - self._steps_before_turn
        if steps > 0:
            self._watched_s += (end_ns - start_ns - compile_ns) / 1e9
        else:
            self._spool.begin()
        if len(self._steps) == self._last_step or self._has_watched_enough():
            return False
        if (per_turn := self._request["steps_per_turn"]) and steps > 0 and steps % per_turn == 0:
            self._log.last.has_finished(waits=True)
            self._paused_s += self._await_turn() / 1e9
            self._log.begin_step(is_restart=True)
        return True

    def _has_watched_enough(self) -> bool:
        count = len(self._steps)
        if self._last_watched is None and self._watched_s >= self._request["watch_s"] / 2:
            self._last_watched = max(2 * count - self._steps_before_turn, self._request["fewest_steps"])
            if self._spool.rank is not None:  # Ranks have to end at one step.
                self._last_watched = profiling.agreed_number(
                    "fusescope last watched step", self._last_watched
                )
        return count >= min(self._last_watched or _MOST_STEPS, _MOST_STEPS)

    def _send_step(self) -> None:
        if not self._has_only_failure:
            self._log.steady_steps(is_over=True)  # It waits for the GPU.
            self._look_for_neighbours()
        super()._send_step()
