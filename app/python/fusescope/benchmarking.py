"""`fusescope.benchmark`: times any function on any device, with the sampler that recordings use."""

import contextlib
import ctypes
import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fusescope import native, sampling
from fusescope.arguments import FreshArguments, tensors_in
from fusescope.native import InputError, Json, MeasureError

_DeviceCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)
_registered_callbacks: list[object] = []  # The core keeps their addresses.


@dataclass(frozen=True)
class BenchmarkResult:
    """Times in microseconds, by series: "cold" and "warm" hold device time, and "wall" wall time."""

    device: str
    samples_us: dict[str, list[float]]
    kernels: list[Json]
    """Rows of the `kernels` view. Empty on a device without a tracer."""
    problems: list[Json]
    """Rows of the `problems` view: rejected samples, throttling and the like."""

    def quantile_us(self, share: float, series: str | None = None) -> float:
        """By default of cold device time, or of warm on a device that cannot flush its cache."""
        series = series or next(iter(self.samples_us))
        if series not in self.samples_us or not 0 <= share <= 1:
            raise InputError(f"Give a share from 0 to 1, and one of the series {', '.join(self.samples_us)}.")
        return float(native.call("quantile", values=self.samples_us[series], share=share))

    @property
    def quantiles_us(self) -> dict[float, float]:
        return {share: self.quantile_us(share) for share in (0.2, 0.5, 0.8)}

    @property
    def median_us(self) -> float:
        return self.quantile_us(0.5)

    @property
    def wall_us(self) -> float:
        return self.quantile_us(0.5, "wall")

    def __repr__(self) -> str:
        return (
            f"<BenchmarkResult on {self.device}: device {self.median_us:.2f} us, wall {self.wall_us:.2f} us>"
        )


def infer_device(*args: Any, **kwargs: Any) -> torch.device:
    """The one device of the tensors among the arguments, at any depth of lists, tuples and dicts."""
    paths: dict[torch.device, list[str]] = {}
    for path, tensor in [*tensors_in(args, "args"), *tensors_in(kwargs, "kwargs")]:
        paths.setdefault(tensor.device, []).append(path)
    if len(paths) == 1:
        return next(iter(paths))
    if paths:
        where = "; ".join(f"{', '.join(names[:5])} on {device}" for device, names in paths.items())
        raise InputError(f"The arguments are on several devices: {where}. Move them, or pass device=.")
    given = [f"args[{index}] is {type(value).__name__}" for index, value in enumerate(args)]
    given += [f"kwargs[{key!r}] is {type(value).__name__}" for key, value in kwargs.items()]
    raise InputError(
        f"No tensor tells the device: {', '.join(given) or 'args and kwargs are empty'}. Pass device=."
    )


def register_device(
    device_type: str, synchronize: Callable[[int], object], flush_cache: Callable[[int], object] | None = None
) -> None:
    """Lets `benchmark` time another device type, on the host's clock. Both functions get its index."""
    if not device_type or ":" in device_type or not callable(synchronize):
        raise InputError("register_device needs a device type without an index, and a synchronize function.")
    callbacks = [
        _DeviceCallback(sampling.guarded(f)) if f else _DeviceCallback() for f in (synchronize, flush_cache)
    ]
    _registered_callbacks.extend(callbacks)
    native.library().fusescope_register_device(device_type.encode(), *callbacks)


def _gpu_index(device_id: str) -> int | None:
    """None for a device that is not a CUDA one."""
    if not (match := re.fullmatch(r"([^:]+)(?::([0-9]{1,4}))?", device_id)):
        raise InputError(f"{device_id!r} is not a device. Write a type and an optional index, as in cuda:0.")
    device_type, index = match.groups()
    if device_type != "cuda":
        return None
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(index or 0) >= gpus:
        raise InputError(f"device is {device_id}, but torch sees {f'only {gpus}' if gpus else 'no GPU'}.")
    return int(index or torch.cuda.current_device())


@contextlib.contextmanager
def timing_on(device: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Json]:
    """Describes `device`, or that of the arguments. The sampler makes it current, which this undoes."""
    device_id = str(infer_device(*args, **kwargs) if device is None else device)
    gpu = _gpu_index(device_id)
    with contextlib.nullcontext() if gpu is None else torch.cuda.device(gpu):
        named = device_id if gpu is None else f"cuda:{gpu}"
        yield native.call("device", device=named) | {"named": named}


def measure(fn: Callable[..., Any], fresh: FreshArguments, device_id: str, **options: Any) -> Json:
    fn(*fresh.args, **fresh.kwargs)
    if not fresh.changed():
        workload = sampling.Workload(functools.partial(fn, *fresh.args, **fresh.kwargs))
        [measurement] = sampling.sample(device_id, [workload], **options)
        # If only a later call changed the arguments, these samples are of other inputs.
        if not fresh.changed():
            return measurement
    workload = sampling.Workload(lambda: fn(*fresh.args, **fresh.kwargs), restore=fresh.restore)
    return sampling.sample(device_id, [workload], **options)[0]


def benchmark(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    device: str | torch.device | None = None,
    *,
    precision: float = 0.01,
    time_cap_s: float | None = None,
) -> BenchmarkResult:
    """Times `fn(*args, **kwargs)`. The arguments are left as they were.

    Each series is sampled until its median is known to `precision`, or for `time_cap_s`.
    """
    if not isinstance(args, (list, tuple)):
        raise InputError(
            f"args must be a tuple or list, not {type(args).__name__}. For one argument, write (x,)."
        )
    if not all(0 < value < math.inf for value in (precision, time_cap_s) if value is not None):
        raise InputError("precision and time_cap_s must be finite and above 0.")
    kwargs = dict(kwargs or {})
    with timing_on(device, args, kwargs) as described:
        fresh = FreshArguments(args, kwargs)
        measurement = measure(fn, fresh, described["id"], precision=precision, time_cap_s=time_cap_s)
    if measurement["status"] != "ok":
        raise MeasureError(f"The function could not be timed: {measurement['status']}.")

    name = getattr(fn, "__name__", "function")
    run = {
        "devices": [described],
        "regions": [{"id": name, "device": described["id"], "calls": 1}],
        "measurements": [measurement | {"region": name, "provider": name, "checked": True}],
    }
    return BenchmarkResult(
        described["named"],
        {series["kind"]: sampling.valid_us(series) for series in measurement["series"]},
        native.call("view", run=run, name="kernels"),
        native.call("view", run=run, name="problems"),
    )
