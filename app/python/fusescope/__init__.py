"""Times the fusion regions of PyTorch code under nvFuser, torch.compile and eager."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fusescope.benchmarking import BenchmarkResult, benchmark, infer_device, register_device
    from fusescope.comparing import compare_region
    from fusescope.hosting import benchmark_host
    from fusescope.native import InputError, MeasureError
    from fusescope.recording import record
    from fusescope.run import Run, open  # noqa: A004
    from fusescope.sweeping import sweep
    from fusescope.switches.backend import backend
    from fusescope.tracing.live import trace

__all__ = [
    "BenchmarkResult",
    "InputError",
    "MeasureError",
    "Run",
    "backend",
    "benchmark",
    "benchmark_host",
    "compare_region",
    "infer_device",
    "open",
    "record",
    "register_device",
    "sweep",
    "trace",
]

_MODULES = {
    "benchmarking": ["BenchmarkResult", "benchmark", "infer_device", "register_device"],
    "comparing": ["compare_region"],
    "hosting": ["benchmark_host"],
    "native": ["InputError", "MeasureError"],
    "switches.backend": ["backend"],
    "recording": ["record"],
    "run": ["Run", "open"],
    "sweeping": ["sweep"],
    "tracing.live": ["trace"],
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command and `open` never pay for torch."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"fusescope.{module}"), name)
    raise AttributeError(f"module 'fusescope' has no attribute {name!r}")
