"""Finds the line at which a script spends a slow step, by looking at its stack now and then."""

import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

from fusescope.adapters.lines import Line, users_line

_LOOK_EVERY_S = 0.02
_LEAST_SHARE = 1 / 3


class StallFinder(AbstractContextManager["StallFinder"]):
    """`outside_thread` gives the script's thread, or None while that is in a model, a loader or the like."""

    def __init__(self, outside_thread: Callable[[], int | None]) -> None:
        self._outside_thread = outside_thread
        self._lines: list[Line | None] = []
        self._is_done = threading.Event()
        threading.Thread(target=self._look, name="fusescope", daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._is_done.set()

    def _look(self) -> None:
        while not self._is_done.wait(_LOOK_EVERY_S):
            thread = self._outside_thread()
            self._lines.append(users_line(sys._current_frames().get(thread)) if thread else None)

    def take(self) -> Line | None:
        """Where the script has spent much of its time since the last call."""
        lines, self._lines = self._lines, []
        if not any(lines):
            return None
        [(line, count)] = Counter(filter(None, lines)).most_common(1)
        return line if count >= _LEAST_SHARE * len(lines) else None
