"""One size of the copy sweep."""

import functools

import torch

from fusescope import native, sampling
from fusescope.adapters.versions import version_facts
from fusescope.native import Json
from fusescope.worker.copy_providers import copy_workload
from fusescope.worker.serve import Announce

_GUARD_ELEMENTS = 1024
_BLANK_BYTE = 0xFF
# A prime, so that data which lands a power of two away from its place is wrong there.
_PATTERN_ELEMENTS = 1_048_573
_CHUNK_ELEMENTS = 1 << 28

_facts = functools.cache(version_facts)


def seeded(elements: int, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """A random pattern, repeated: drawing billions of numbers would take longer than the sweep."""
    pattern = torch.empty(min(elements, _PATTERN_ELEMENTS), dtype=dtype, device=device)
    generator = torch.Generator(device).manual_seed(0)
    (pattern.normal_ if dtype.is_floating_point else pattern.random_)(generator=generator)
    values = torch.empty(elements, dtype=dtype, device=device)
    rest = elements % len(pattern)
    values[: elements - rest].view(-1, len(pattern)).copy_(pattern)
    values[elements - rest :] = pattern[:rest]
    return values


def check_copy(workload: sampling.Workload, guarded: torch.Tensor, source: torch.Tensor) -> str:
    """The status of a workload that should fill the start of `guarded`, and nothing more."""
    guarded.view(torch.uint8).fill_(_BLANK_BYTE)  # Neither a number that is drawn nor equal to one
    workload.call()
    pairs = zip(guarded[: len(source)].split(_CHUNK_ELEMENTS), source.split(_CHUNK_ELEMENTS), strict=True)
    if not all(torch.equal(*pair) for pair in pairs):
        return "wrong values: the copy differs from its source"
    if not bool((guarded[len(source) :].view(torch.uint8) == _BLANK_BYTE).all()):
        return "wrong values: it wrote past the end"
    return "ok"


class CopyJob:
    def __init__(self, request: Json, announce: Announce) -> None:
        self._elements = int(request["job"])
        self._dtype = getattr(torch, request["dtype"])
        self._device = torch.device(request["device"])
        self._bytes = 2 * self._elements * self._dtype.itemsize
        self._announce = announce

    def measure(self, request: Json) -> Json:
        is_gpu = self._device.type == "cuda"
        if is_gpu:
            torch.cuda.set_device(self._device)
        device = native.call("device", device=request["device"])
        free_bytes = torch.cuda.mem_get_info()[0] if is_gpu else None
        if skipped := native.call("lack_of_memory", needed_bytes=self._bytes, free_bytes=free_bytes):
            measurements = {name: {"status": skipped} for name in request["providers"]}
        else:
            measurements = self._check_and_time(request["providers"], request["caches"])
        job = request["job"]
        return {
            "facts": _facts(),
            "devices": [device],
            "regions": [{"id": job, "traffic": [{"bytes": self._bytes, "low_bytes": self._bytes}]}],
            "measurements": [
                found | {"region": job, "provider": name} for name, found in measurements.items()
            ],
        }

    def _check_and_time(self, providers: list[str], caches: list[str]) -> dict[str, Json]:
        source = seeded(self._elements, self._dtype, self._device)
        guarded = source.new_empty(self._elements + _GUARD_ELEMENTS)
        measurements: dict[str, Json] = {}
        workloads = {}
        for name in providers:
            self._announce(name)
            try:
                workload = copy_workload(name, guarded[: self._elements], source)
                measurements[name] = {"status": check_copy(workload, guarded, source)}
            except (native.MeasureError, ImportError) as error:
                measurements[name] = {"status": f"failed to run: {error}"}
            if measurements[name]["status"] == "ok":
                workloads[name] = workload
        self._announce(None)
        timed = sampling.sample(str(self._device), list(workloads.values()), only=caches)
        return measurements | {
            name: times | {"checked": True} for name, times in zip(workloads, timed, strict=True)
        }
