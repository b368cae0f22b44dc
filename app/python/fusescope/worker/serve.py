"""The main loop of a worker process. core/record/worker.cpp is its other half."""

import gc
import json
import os
import socket
from typing import Any

import torch
import torch._inductor.compile_fx  # The slow import, made while the script is still being traced.

from fusescope import native
from fusescope.native import Json
from fusescope.regions.programs import Programs
from fusescope.regions.settings import apply_settings
from fusescope.worker.bench import DeviceLostError, RegionBench

_CHANNEL_DESCRIPTOR = 3


class _Worker:
    def __init__(self) -> None:
        self._channel = socket.socket(fileno=_CHANNEL_DESCRIPTOR)
        self._channel.set_inheritable(False)
        self._benches: dict[str, RegionBench] = {}

    def serve(self) -> None:
        self._send("ready")
        for line in self._channel.makefile("rb"):
            try:
                self._do(json.loads(line))
            except DeviceLostError as error:
                self._send("fatal", reason=str(error))
                return
            except Exception as error:
                self._send("fatal", reason=f"failed: {native.summary_of(error)}")
                return
            if torch.cuda.is_initialized():
                torch.cuda.empty_cache()  # The script, or the next worker, needs the memory.
            self._send("ready")

    def _send(self, event: str, **fields: Any) -> None:
        self._channel.sendall(native.encode({"event": event, **fields}) + b"\n")

    def _do(self, request: Json) -> None:
        region = request["region"]
        programs = Programs.of(region)
        apply_settings(programs.definition["settings"])
        if programs.device.type == "cuda":
            torch.cuda.set_device(programs.device)
        if request["task"] == "compile":
            bench = RegionBench(region, programs, lambda provider: self._send("working", provider=provider))
            bench.compile(request["providers"], request["configs"])
            self._benches[region["id"]] = bench
            # Later collections then skip all that compiling left behind, and cannot stall a sample for long.
            gc.collect(1)
            gc.freeze()
        else:
            bench = self._benches.pop(region["id"])
            options = {key: request[key] for key in ("providers", "copied_bytes", "counters", "configs")}
            self._send("results", run=bench.measure(**options))


def main() -> None:
    _Worker().serve()
    os._exit(1)  # Tearing down torch is slow, and can hang after a device fault.
