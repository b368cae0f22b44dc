"""The main loop of a worker process. core/regions/record/worker.cpp is its other half."""

import gc
import json
import os
import socket
from collections.abc import Callable
from typing import Any, Protocol

import torch

from fusescope import native
from fusescope.native import Json

_CHANNEL_DESCRIPTOR = 3

# Hears of each provider before it runs, and of None when no provider is at work.
Announce = Callable[[str | None], None]


class DeviceLostError(Exception):
    """After a device assert or an illegal access, nothing more can run in this process."""


class Job(Protocol):
    """Its constructor compiles, beside other workers."""

    def __init__(self, request: Json, announce: Announce) -> None: ...

    def measure(self, request: Json) -> Json:
        """A part of a run. Nothing else runs meanwhile."""


class _Worker:
    def __init__(self, job_type: type[Job]) -> None:
        self._channel = socket.socket(fileno=_CHANNEL_DESCRIPTOR)
        self._channel.set_inheritable(False)
        self._job_type = job_type
        self._jobs: dict[str, Job] = {}

    def serve(self) -> None:
        self._send("ready")
        for line in self._channel.makefile("rb"):
            try:
                self._do(json.loads(line))
            except DeviceLostError as error:
                self._send("fatal", reason=str(error))
                return
            except Exception as error:
                self._send("fatal", reason=native.status_of(error, "failed"))
                return
            if torch.cuda.is_initialized():
                torch.cuda.empty_cache()  # The script, or the next worker, needs the memory.
            self._send("ready")

    def _send(self, event: str, **fields: Any) -> None:
        self._channel.sendall(native.encode({"event": event, **fields}) + b"\n")

    def _do(self, request: Json) -> None:
        if request["task"] == "compile":
            self._jobs[request["job"]] = self._job_type(
                request, lambda name: self._send("working", provider=name)
            )
        else:
            self._send("results", run=self._jobs.pop(request["job"]).measure(request))


def serve(job_type: type[Job]) -> None:
    gc.freeze()
    gc.enable()
    _Worker(job_type).serve()
    os._exit(1)  # Tearing down torch is slow, and can hang after a device fault.
