"""`fusescope doctor`: tries each thing that a recording needs, and says how to fix what fails."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable

from fusescope import native
from fusescope.installation import APP, TORCH_LIBRARY
from fusescope.torch_versions import untested_warning


class UnavailableError(Exception):
    """Its text is the cause and the remedy."""


def _torch() -> str:
    try:
        import torch
    except ImportError as error:
        raise UnavailableError(f"{error}. Run `pip install torch==2.11.0`.") from error
    return untested_warning(torch.__version__) or str(torch.__version__)


def _compiler() -> str:
    compiler = os.environ.get("CXX", "g++")
    if path := shutil.which(compiler):
        return path
    raise UnavailableError(f"{compiler} is not on the PATH, and Inductor needs it. Install g++.")


def _gpu() -> str:
    import torch

    from fusescope.availability import gpu_obstacle

    if obstacle := gpu_obstacle():
        raise UnavailableError(f"there is one, but scripts will run on the CPU: {obstacle}.")
    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
    remedy = "Check the driver with nvidia-smi" if torch.version.cuda else "This torch is built without CUDA"
    raise UnavailableError(f"torch sees none, so torch.compile is compared with eager on the CPU. {remedy}.")


def _timed(device: str) -> str:
    import torch

    from fusescope.benchmarking import benchmark

    if device == "cuda" and not torch.cuda.is_available():
        raise UnavailableError("needs a GPU.")
    result = benchmark(torch.sin, (torch.rand(1 << 20, device=device),))
    return f"sin of 2^20 floats took {result.median_us:.1f} us"


def _package(module: str, product: str) -> str:
    import torch

    from fusescope import availability

    if failure := availability.import_failure(module, product):
        raise UnavailableError(f"{failure}.")
    note = "" if torch.cuda.is_available() else f"; it imports, but {availability.NEEDS_GPU}"
    return f"{sys.modules[module].__version__}{note}"


def _app() -> str:
    if not APP.exists():
        raise UnavailableError("not built. Install qt6-base-dev and qt6-svg-dev, then fusescope again.")
    started = subprocess.run([APP, "--help"], capture_output=True, text=True, check=False)
    if started.returncode != 0:
        raise UnavailableError(
            f"does not start ({started.stderr.strip()}). Install libqt6widgets6 and libqt6svg6."
        )
    has_display = "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    return "installed" if has_display else "installed; there is no display, so use --screenshot or the report"


def _cpp_benchmarker() -> str:
    if not TORCH_LIBRARY.exists():
        raise UnavailableError(
            "not built, which costs nothing else. It must be built beside torch: run scripts/setup."
        )
    return str(TORCH_LIBRARY)


# The name, whether any recording needs it, and the check.
_CHECKS: list[tuple[str, bool, Callable[[], str]]] = [
    ("fusescope", True, lambda: str(native.call("version"))),
    ("Python", True, lambda: f"{platform.python_version()} at {sys.executable}"),
    ("torch", True, _torch),
    ("C++ compiler", True, _compiler),
    ("CPU timing", True, lambda: _timed("cpu")),
    ("GPU", False, _gpu),
    ("CUPTI timing", False, lambda: _timed("cuda")),
    ("nvFuser", False, lambda: _package("nvfuser_direct", "nvFuser")),
    ("Thunder", False, lambda: _package("thunder", "Thunder")),
    ("Desktop app", False, _app),
    ("C++ benchmark", False, _cpp_benchmarker),
]


def main() -> int:
    status = 0
    for name, is_required, check in _CHECKS:
        try:
            verdict, detail = "ok", check()
        except Exception as error:
            verdict = "FAILED" if is_required else "missing"
            detail = str(error) if isinstance(error, UnavailableError) else native.summary_of(error)
            status = 3 if is_required else status
        print(f"{verdict:8}{name:15}{detail}", flush=True)
    if status:
        print("fusescope: No recording can work until what FAILED is fixed.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
