"""Follows the loading of one batch of each dataset, and times the next, in whichever process does it."""

import contextlib
import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from fusescope.adapters import dynamo_events, loaders
from fusescope.adapters.lines import Line, line_json, whose
from fusescope.adapters.patching import Function
from fusescope.native import Json
from fusescope.tracing.clue import clue

Part = tuple[str | None, Line | None]  # A library's transform or function, and the script's line around it

_MOST_EVENTS = 500_000
_MOST_DATASETS = 16
_KEPT_PARTS = 3
_CALLS_OF_OBJECTS = ("forward", "__call__")
_LOADERS_OF_ITEMS = ("fetch", "__getitem__", "__getitems__", "__iter__", "__next__")


class _Follower:
    def __init__(self) -> None:
        self.times_ns: Counter[Part] = Counter()
        self.events = 0
        self._part: Part = (None, None)
        self._since_ns = time.perf_counter_ns()

    def enter(self, part: Part) -> None:
        self.times_ns[self._part] += time.perf_counter_ns() - self._since_ns
        self.events += 1
        if self.events > _MOST_EVENTS:
            sys.settrace(None)
        self._part, self._since_ns = part, time.perf_counter_ns()

    def on_call(self, frame: FrameType, _: str, __: Any) -> Any:
        code, outer = frame.f_code, self._part
        if whose(code.co_filename) != "own":
            if code.co_name in _CALLS_OF_OBJECTS and "self" in frame.f_locals:
                name = type(frame.f_locals["self"]).__name__
            elif frame.f_back and frame.f_back.f_code.co_name in _LOADERS_OF_ITEMS and code.co_name[0] != "<":
                name = f"{code.co_name}()"
            else:
                return None
            frame.f_trace_lines = False
            self.enter((name, outer[1]))

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            if event != "exception":
                self.enter(outer if event == "return" else (None, (code.co_filename, frame.f_lineno)))
            return on_event

        return on_event


class LoaderParts(contextlib.ExitStack):
    """Workers are forks, so they know a dataset by the same id, and answer through a file in `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._start = f"{folder}/loader-{os.getpid()}"
        self._fetches: Counter[tuple[int, int]] = Counter()
        self._followed: set[int] = set()
        self._untimed: set[tuple[int, int]] = set()
        self.enter_context(loaders.around_fetching(self._fetch))
        self.enter_context(loaders.around_streaming(self._fetch))

    def _file_of(self, dataset: int) -> Path:
        return Path(f"{self._start}-{dataset}.json")

    def _is_due(self, dataset: int) -> bool:
        """The first batch opens files and imports modules, and a debugger must keep its hook."""
        if dataset in self._followed or len(self._followed) >= _MOST_DATASETS:
            return False
        worker = torch.utils.data.get_worker_info()
        self._fetches[os.getpid(), dataset] += 1
        if self._fetches[os.getpid(), dataset] == 1 or (worker is None and sys.gettrace()):
            return False
        self._followed.add(dataset)
        return (worker is None or worker.id == 0) and not self._file_of(dataset).exists()

    def _fetch(self, fetch: Function, fetcher: Any, indices: Any) -> Any:
        if (key := (os.getpid(), id(fetcher.dataset))) in self._untimed:
            self._untimed.remove(key)
            began_ns = time.perf_counter_ns()
            batch = fetch(fetcher, indices)
            with contextlib.suppress(OSError):
                self._file_of(key[1]).with_suffix(".ns").write_text(str(time.perf_counter_ns() - began_ns))
            return batch
        if not self._is_due(id(fetcher.dataset)):
            return fetch(fetcher, indices)
        follower, before = _Follower(), sys.gettrace()
        sys.settrace(follower.on_call)
        try:
            batch = fetch(fetcher, indices)
        finally:
            sys.settrace(before)
        follower.enter((None, None))
        self._untimed.add(key)
        all_ns = follower.times_ns.total()
        parts = [(*part, ns / all_ns) for part, ns in follower.times_ns.most_common(_KEPT_PARTS) if any(part)]
        with contextlib.suppress(OSError):  # Tracing may have ended meanwhile.
            self._file_of(id(fetcher.dataset)).write_text(
                json.dumps(parts if follower.events <= _MOST_EVENTS else [])
            )
        return batch

    def batch_ns(self, dataset: int) -> int | None:
        try:
            return int(self._file_of(dataset).with_suffix(".ns").read_text())
        except (OSError, ValueError):
            return None

    def clues(self, dataset: int) -> list[Json]:
        try:
            parts = json.loads(self._file_of(dataset).read_text())
        except (OSError, ValueError):
            return []
        return [
            clue("loader part", what=name, source=line_json(line and tuple(line)), amount=share)
            for name, line, share in parts
        ]


dynamo_events.leave_alone(_Follower.on_call)
