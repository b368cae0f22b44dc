"""Collects each compiler's own account of its host time, as events of a Chrome trace."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from fusescope.native import Json


@contextlib.contextmanager
def nvfuser_events() -> Iterator[list[Json]]:
    """Empty unless NVFUSER_TRACE is set. nvFuser writes each event at once, on a line of its own."""
    events: list[Json] = []
    trace = Path(os.environ.get("NVFUSER_TRACE", os.devnull))
    start = trace.stat().st_size if trace.exists() else 0
    yield events
    with trace.open("rb") as file:
        file.seek(start)
        events += [json.loads(line.rstrip(b",\n")) for line in file if b'"ph"' in line]


@contextlib.contextmanager
def inductor_events() -> Iterator[list[Json]]:
    """Inductor's timers always run, so listening to them inflates nothing."""
    from torch._dynamo.utils import ChromiumEventLogger

    events: list[Json] = []

    def listening(method: str, phase: str) -> Any:
        real: Callable[..., Any] = getattr(ChromiumEventLogger, method)

        def log(logger: Any, event_name: str, time_ns: int, *args: Any, **kwargs: Any) -> Any:
            events.append(
                {"name": event_name, "ph": phase, "tid": threading.get_native_id(), "ts": time_ns // 1000}
            )
            return real(logger, event_name, time_ns, *args, **kwargs)

        return mock.patch.object(ChromiumEventLogger, method, log)

    with listening("log_event_start", "B"), listening("log_event_end", "E"):
        yield events
