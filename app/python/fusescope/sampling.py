"""Hands Python callables to the core's sampler."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from fusescope import native
from fusescope.native import Json

_Run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64)
_Step = ctypes.CFUNCTYPE(ctypes.c_int)
_Count = ctypes.CFUNCTYPE(ctypes.c_int64)
_NativeRun = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int64)


class _Callbacks(ctypes.Structure):
    _fields_ = (
        ("run", _Run),
        ("restore", _Step),
        ("compilations", _Count),
        ("announce", _Step),
        ("run_parts", _Step),
        ("run_native", _NativeRun),
        ("argument", ctypes.c_void_p),
    )


@dataclass
class Workload:
    """Something to time. core/regions/measure/workload.h says what each member is for."""

    call: Callable[[], object]
    restore: Callable[[], None] | None = None
    announce: Callable[[], None] | None = None
    call_in_parts: Callable[[], object] | None = None
    parts: list[Json] = field(default_factory=list)
    native_call: tuple[Any, int] | None = None


def native_workload(function: Any, argument: ctypes.Structure) -> Workload:
    """For a FusescopeNativeRun of core/capi/fusescope.h, which is timed with no Python in its way."""
    run = ctypes.cast(function, _NativeRun)

    def call() -> None:
        if failure := run(ctypes.byref(argument), 1):
            raise native.MeasureError(failure.decode(errors="replace"))

    return Workload(call, native_call=(run, ctypes.addressof(argument)))


# Exceptions cannot cross the C API, so they wait here until the sampler has unwound.
_raised: list[BaseException] = []


def guarded(function: Callable[..., object]) -> Callable[..., int]:
    def callback(*args: int) -> int:
        try:
            function(*args)
        except BaseException as error:
            _raised.append(error)
            return 1
        return 0

    return callback


def _compilations() -> int:
    """Importing the compilers takes seconds, and until something has, nothing was compiled."""
    dynamo, inductor = sys.modules.get("torch._dynamo.utils"), sys.modules.get("torch._inductor.metrics")
    frames = dynamo.counters["frames"]["total"] if dynamo else 0
    return int(frames + (inductor.generated_kernel_count if inductor else 0))


def _callbacks(workload: Workload) -> _Callbacks:
    call = workload.call

    def run(calls: int) -> None:
        for _ in range(calls):
            call()

    def step(function: Callable[[], object] | None) -> Any:
        return _Step(guarded(function)) if function else _Step()

    return _Callbacks(
        _Run(guarded(run)),
        step(workload.restore),
        _Count(_compilations),
        step(workload.announce),
        step(workload.call_in_parts),
        *(workload.native_call or ()),
    )


def sample(device: str, workloads: Sequence[Workload], **options: Any) -> list[Json]:
    """One measurement for each workload. An exception from a workload is raised again here."""
    if device.startswith("cuda") and torch.autograd._profiler_enabled():
        raise native.MeasureError(
            "torch.profiler is running and holds CUPTI. Measure outside its `with` block."
        )
    callbacks = (_Callbacks * len(workloads))(*map(_callbacks, workloads))
    request = {
        "device": device,
        "parts": [workload.parts for workload in workloads],
        "options": options,
    }
    reply = native.library().fusescope_sample(
        native.encode(request), callbacks, ctypes.c_size_t(len(workloads))
    )
    try:
        measurements: list[Json] = native.take_reply(reply)
    except native.MeasureError:
        if _raised:
            raise _raised.pop() from None
        raise
    return measurements


def valid_us(series: Json) -> list[float]:
    return [sample["duration_ns"] / 1000 for sample in series["samples"] if not sample["rejected"]]
