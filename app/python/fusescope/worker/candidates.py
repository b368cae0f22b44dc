"""Checks and times each autotuning candidate of Inductor's Triton kernels."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fusescope import sampling
from fusescope.adapters.inductor import use_launcher
from fusescope.native import Json
from fusescope.worker.check import WrongValuesError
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


def _tuned_kernels(provider: Inductor) -> Iterator[tuple[str, Any, Any, list[Any]]]:
    """The name of each, the kernel, the launcher that Inductor chose, and the others."""
    for name, kernel in provider.log.kernels().items():
        if not hasattr(kernel, "launchers"):
            continue
        [chosen] = kernel.launchers
        others = [other for other in provider.candidates[name] if config_text(other) != config_text(chosen)]
        for launcher in (chosen, *others):
            launcher.config.found_by_coordesc = True  # Or max-autotune would start tuning again.
        yield name, kernel, chosen, others


class _Witness:
    """Stands in for a launcher, and knows whether Inductor really called it."""

    def __init__(self, launcher: Any) -> None:
        self._launcher = launcher
        self.was_called = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launcher, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.was_called = True
        return self._launcher(*args, **kwargs)


def drop_wrong_candidates(provider: Inductor, check_region: Callable[[], object]) -> list[tuple[str, str]]:
    """Returns the kind and the text of each one's problem. A miscompiled one may well be the fastest."""
    faults = []
    for name, kernel, chosen, others in _tuned_kernels(provider):
        for launcher in others:
            use_launcher(kernel, witness := _Witness(launcher))
            try:
                check_region()
                fault = None if witness.was_called else ("configs", "this torch ran another in its place")
            except WrongValuesError as error:
                fault = ("wrong values", str(error))
            finally:
                use_launcher(kernel, chosen)
            if fault:
                provider.candidates[name].remove(launcher)
                faults.append((fault[0], f"{name} is not timed with {config_text(launcher)}: {fault[1]}"))
    return faults


def time_candidates(provider: Inductor, device: str, workload: sampling.Workload) -> list[Json]:
    """Each is timed in its place within the region, taking turns with the kernel's other candidates."""
    rows = []
    for name, kernel, chosen, others in _tuned_kernels(provider):
        launchers = [chosen, *others]
        take_turns = [functools.partial(use_launcher, kernel, launcher) for launcher in launchers]
        try:
            measurements = sampling.sample(device, [replace(workload, announce=turn) for turn in take_turns])
        finally:
            use_launcher(kernel, chosen)
        for launcher, measurement in zip(launchers, measurements, strict=True):
            rows += _rows(measurement, name, launcher, launcher is chosen)
    return rows
