"""Whether nvFuser and Thunder can run here, and if not, why."""

import functools
import importlib

import torch

from fusescope.native import summary_of

NEEDS_GPU = "nvFuser needs a GPU"
INSTALL_HINT = "Install `fusescope[nvfuser]`, which needs Python 3.10 or 3.12 and brings the matching torch"


@functools.cache
def import_failure(module: str, product: str) -> str | None:
    try:
        importlib.import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            return f"{product} is not installed. {INSTALL_HINT}"
        return f"{product} fails to import ({summary_of(error)}). {INSTALL_HINT}"
    return None


def thunder_failure(device: torch.device) -> str | None:
    """Why Thunder cannot make nvFuser regions on `device`. Thunder itself would make none, in silence."""
    if device.type != "cuda":
        return f"{NEEDS_GPU}, and " + (
            "this code runs on the CPU" if torch.cuda.is_available() else "there is none"
        )
    return import_failure("nvfuser_direct", "nvFuser") or import_failure("thunder", "Thunder")
