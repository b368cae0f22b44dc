"""The worker of a recording, and of a region's sweep."""

import contextlib
import functools
import gc
import json

import torch._inductor.compile_fx

from fusescope import availability, native, sampling
from fusescope.adapters.compiled_code import have_nvfuser_dump_code
from fusescope.adapters.versions import compiler_facts, version_facts
from fusescope.native import Json
from fusescope.regions.programs import Programs, retrace
from fusescope.regions.settings import enter_definition
from fusescope.temporary import keep_temporary_files_in_workspace
from fusescope.worker.bench import RegionBench
from fusescope.worker.check import check_values
from fusescope.worker.serve import Announce, serve


@functools.cache
def _load_check_and_timer(device: torch.device) -> None:
    """Their first use takes half a second. Now, workers spend it side by side; later, it would be in turn."""
    with contextlib.suppress(native.MeasureError):  # Measuring will report it.
        values = torch.ones(1 << 17, device=device, dtype=torch.float16)
        check_values([values], [values], lambda: None)
        sampling.sample(str(device), [sampling.Workload(values.neg)], only=["cold"])


_versions = functools.cache(version_facts)
_dump_code = functools.cache(have_nvfuser_dump_code)


def _obstacle_to(device: str) -> str | None:
    """A stored region may come from another machine."""
    if device == "cpu" or (torch.device(device).index or 0) < torch.cuda.device_count():
        return None
    if torch.cuda.device_count():
        return f"this machine has no {device}. `fusescope replay --device cuda:0` moves the region"
    return f"the region needs a GPU, and {availability.gpu_obstacle() or 'this machine has none'}"


class RegionJob:
    """A request with `caches` is for one size of a sweep."""

    def __init__(self, request: Json, announce: Announce, keeps_code: bool = True) -> None:
        self._announce = announce
        self._keeps_code = keeps_code and "caches" not in request
        self._obstacle = _obstacle_to(request["region"]["device"])
        if self._obstacle:
            return
        # A user's kernel might call nvFuser too, and would then leave its dumps in the user's folder.
        if self._keeps_code and not request.get("own_providers"):
            _dump_code()
        try:
            self._compile(request)
            self._lacked_memory = self._bench.lacked_memory
        except Exception as error:
            if not native.is_out_of_memory(error):
                raise
            self._lacked_memory = True

    def _compile(self, request: Json) -> None:
        self._region = request["region"]
        enter_definition(json.loads(self._region["definition"]))
        if "caches" in request:
            self._region = retrace(self._region) | {"id": request["job"]}
        programs = Programs.of(self._region)
        if programs.device.type == "cuda":
            _load_check_and_timer(programs.device)
        self._bench = RegionBench(self._region, programs, self._announce, request.get("own_providers"))
        self._bench.compile(request["providers"], self._keeps_code)
        # Later collections then skip all that compiling left behind, and cannot stall a sample for long.
        gc.collect(1)
        gc.freeze()

    def measure(self, request: Json) -> Json:
        if self._obstacle:
            skipped = {"region": request["job"], "status": f"skipped: {self._obstacle}"}
            return {"measurements": [skipped | {"provider": name} for name in request["providers"]]}
        if self._lacked_memory:  # The script and the other workers have given theirs back by now.
            self._compile(request)
        enter_definition(json.loads(self._region["definition"]))
        if request.get("only_check"):
            return self._bench.check_only(request["providers"])
        if "caches" in request:
            return self._bench.time(request["providers"], only=request["caches"]) | {
                "regions": [self._region]
            }
        options = (request[key] for key in ("providers", "copied_bytes", "counters", "configs"))
        return self._bench.measure(*options) | {
            "facts": _versions() if request.get("is_replay") else compiler_facts()
        }


def main() -> None:
    keep_temporary_files_in_workspace()
    serve(RegionJob)
