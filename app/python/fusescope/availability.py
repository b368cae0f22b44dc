"""Whether nvFuser and Thunder can run here, and if not, why."""

import functools
import importlib.util
import os
import subprocess

import torch

from fusescope.native import summary_of

NEEDS_GPU = "nvFuser needs a GPU"
INSTALL_HINT = "Install `fusescope[nvfuser]`, which needs Python 3.10 or 3.12 and brings the matching torch"
_LEAST_DRIVERS = {"12": 525, "13": 580}  # By CUDA's major version


@functools.cache
def import_failure(module: str, product: str) -> str | None:
    try:
        importlib.import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            return f"{product} is not installed. {INSTALL_HINT}"
        return f"{product} fails to import ({summary_of(error)}). {INSTALL_HINT}"
    return None


def _driver_version() -> str | None:
    """None without a GPU. Unlike /proc, nvidia-smi is there on WSL too."""
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        reply = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return next(iter(reply.stdout.split()), None)


@functools.cache
def gpu_obstacle() -> str | None:
    """Why torch cannot use this machine's GPU. None if it can, if there is none, or if the user hides it."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or torch.cuda.is_available() or not (driver := _driver_version()):
        return None
    if not torch.version.cuda:
        return f"torch {torch.__version__} is built without CUDA. Install one that has it"
    needed = _LEAST_DRIVERS.get(torch.version.cuda.partition(".")[0], 0)
    if int(driver.partition(".")[0]) < needed:
        return (
            f"this torch has CUDA {torch.version.cuda}, which needs driver {needed}, but the driver is "
            f"{driver}. Upgrade it, or install a torch for an older CUDA, such as 2.10.0 from PyPI"
        )
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return f"CUDA does not start under driver {driver} ({summary_of(error)})"
    return None


def is_thunder_installed() -> bool:
    """With nvFuser. Importing them would take seconds."""
    return all(map(importlib.util.find_spec, ("thunder", "nvfuser_direct")))


def thunder_failure(device: torch.device) -> str | None:
    """Why Thunder cannot make nvFuser regions on `device`. Thunder itself would make none, in silence."""
    if device.type != "cuda":
        return f"{NEEDS_GPU}, and " + (
            "this code runs on the CPU"
            if torch.cuda.is_available()
            else "torch sees none"
            if gpu_obstacle()
            else "there is none"
        )
    return import_failure("nvfuser_direct", "nvFuser") or import_failure("thunder", "Thunder")
