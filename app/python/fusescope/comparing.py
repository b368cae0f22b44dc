"""`fusescope.compare_region`: a working form of Thunder's helper for comparing one region's compilers."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.utils.benchmark import Measurement, TaskSpec

from fusescope import native, sampling
from fusescope.arguments import FreshArguments
from fusescope.native import InputError, Json, MeasureError
from fusescope.regions.nvfuser import describe_outputs
from fusescope.regions.programs import Programs
from fusescope.regions.settings import current_settings
from fusescope.regions.thunder import ThunderFusion
from fusescope.worker.bench import RegionBench


@dataclass(frozen=True)
class KernelProfile:
    """Named as in nvFuser's profiler. Times and bandwidth are of one launch with a cold cache."""

    name: str
    segment_id: str | None
    launches: int
    time_ms: float
    bytes: int | None
    effective_bandwidth_gbs: float | None
    percentage_peak_bandwidth: float | None
    registers: int | None
    shared_bytes: int | None
    grid_str: str | None
    block_str: str | None


@dataclass(frozen=True)
class FusionProfile:
    """One compiler on the region. Both compilers are charged the same bytes."""

    kernel_time_ms: float
    bytes: int
    effective_bandwidth_gbs: float
    percentage_peak_bandwidth: float
    kernel_profiles: list[KernelProfile]
    checked: bool
    program: str

    @property
    def percentage_peak_bandwith(self) -> float:
        """As nvFuser spells it."""
        return self.percentage_peak_bandwidth


class _HelperFields(NamedTuple):
    nvfuser_walltime: Measurement
    torch_compile_walltime: Measurement
    nvfuser_kernel_time: float
    torch_compile_kernel_time: float
    nvfuser_profiler_data: FusionProfile


class RegionComparison(_HelperFields):
    """Unpacks into the five fields of Thunder's helper: wall times in seconds, kernel times in ms."""

    torch_compile_profiler_data: FusionProfile


def _wall_time(measurement: Json) -> Measurement:
    series = next(series for series in measurement["series"] if series["kind"] == "wall")
    calls = series["calls_per_sample"]
    seconds = [call_us * calls / 1e6 for call_us in sampling.valid_us(series)]
    return Measurement(calls, seconds, TaskSpec(stmt=f"{measurement['provider']}(*inputs)", setup="pass"))


def _profile(run: Json, provider: str) -> FusionProfile:
    def rows(view: str) -> list[Json]:
        return [row for row in native.call("view", run=run, name=view) if row["provider"] == provider]

    cold = next(row for row in rows("timings") if row["cache"] == "cold")
    if cold["status"] != "ok":
        raise MeasureError(f"{provider} has no time for this region: {cold['status']}")
    kernels = [
        KernelProfile(
            row["label"],
            row["segment"],
            row["count"],
            row["median_us"] / 1000,
            *(row[key] for key in ("bytes", "gb_per_s", "peak_percent", "registers", "shared_bytes")),
            *(row[key] and f"[{row[key]}]" for key in ("grid", "block")),
        )
        for row in rows("kernels")
    ]
    return FusionProfile(
        cold["device_us"] / 1000,
        cold["bytes"],
        cold["gb_per_s"],
        cold["peak_percent"],
        kernels,
        cold["checked"],
        cold["program"],
    )


def bench_of(bsym: Any) -> tuple[Json, RegionBench]:
    """The region of an nvFusion symbol, and a bench that runs it on copies of its stored inputs."""
    name = getattr(getattr(bsym, "sym", None), "name", type(bsym).__name__)
    if "nvFusion" not in name:
        raise InputError(
            f"{name} is not an nvFuser region. Pass a bound symbol whose sym.name holds 'nvFusion'."
        )
    wrapper = bsym._call_ctx[name]
    if wrapper.last_inputs is None:
        raise InputError(
            f"{name} has no stored inputs. Compile with nv_store_fusion_inputs=True, and run it once."
        )
    fusion = ThunderFusion(wrapper)
    definition = fusion.describe(wrapper.last_inputs)
    with torch.no_grad():
        copies = FreshArguments(wrapper.last_inputs, {}).args
        outputs = fusion.definition(copies).execute(copies)
    definition["nvfuser"]["outputs"] = describe_outputs(copies, outputs)
    definition["settings"] = current_settings() | {"nvfuser": fusion.options()}
    region = native.call("finish_region", definition=definition, lines=[]) | {"origin": "thunder", "calls": 1}
    stored = json.loads(region["definition"])
    real_inputs = dict(zip(stored["nvfuser"]["arguments"], wrapper.last_inputs, strict=True))
    return region, RegionBench(region, Programs(stored, real_inputs))


def compare_region(bsym: Any) -> RegionComparison:
    """Times one nvFusion symbol of a Thunder trace under nvFuser and torch.compile, in this process.

    Inductor gets Thunder's decomposed ops and boundaries. Both compilers' outputs are checked against
    eager first; a failure raises MeasureError.
    """
    region, bench = bench_of(bsym)
    providers = ["nvfuser", "inductor"]
    with torch.cuda.device(region["device"]), torch.autocast("cuda", enabled=False):
        bench.compile(providers)
        run = bench.measure(providers) | {"regions": [region]}
    nvfuser, inductor = (_profile(run, provider) for provider in providers)
    nvfuser_wall, inductor_wall = map(_wall_time, run["measurements"])
    result = RegionComparison(
        nvfuser_wall, inductor_wall, nvfuser.kernel_time_ms, inductor.kernel_time_ms, nvfuser
    )
    result.torch_compile_profiler_data = inductor
    return result
