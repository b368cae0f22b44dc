"""Times each autotuning candidate of Inductor's Triton kernels."""

import functools
from dataclasses import replace
from typing import Any

from fusescope import sampling
from fusescope.native import Json
from fusescope.worker.inductor import Inductor, config_text


def _rows(measurement: Json, name: str, launcher: Any, chosen: bool) -> list[Json]:
    cold = next(series for series in measurement["series"] if series["kind"] == "cold")
    return [
        {
            "kernel": kernel | {"config": config_text(launcher)},
            "chosen": chosen,
            "samples_ns": [
                sample["kernel_ns"][position] for sample in cold["samples"] if not sample["rejected"]
            ],
        }
        for position, kernel in enumerate(measurement["kernels"])
        if kernel["name"] == name
    ]


def time_candidates(provider: Inductor, device: str, workload: sampling.Workload) -> list[Json]:
    """Each is timed in its place within the region, taking turns with the kernel's other candidates."""
    rows = []
    for name, kernel in provider.log.kernels().items():
        if not hasattr(kernel, "launchers"):
            continue
        [chosen] = kernel.launchers
        launchers = [
            other for other in provider.candidates[name] if config_text(other) != config_text(chosen)
        ]
        launchers.insert(0, chosen)
        for launcher in launchers:
            launcher.config.found_by_coordesc = True  # Or max-autotune would start tuning again.
        take_turns = [functools.partial(setattr, kernel, "launchers", [launcher]) for launcher in launchers]
        try:
            measurements = sampling.sample(device, [replace(workload, announce=turn) for turn in take_turns])
        finally:
            kernel.launchers = [chosen]
        for launcher, measurement in zip(launchers, measurements, strict=True):
            rows += _rows(measurement, name, launcher, launcher is chosen)
    return rows
