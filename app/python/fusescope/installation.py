"""Where the native parts of the package are."""

import os
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
LIBRARY = PACKAGE / "_native" / "libfusescope.so"
COMMAND = PACKAGE / "_native" / "fusescope"
TORCH_LIBRARY = PACKAGE / "_native" / "libfusescope_torch.so"
APP = PACKAGE / "_native" / "fusescope-gui"


def command_environment() -> dict[str, str]:
    return {**os.environ, "FUSESCOPE_PYTHON": sys.executable, "FUSESCOPE_PACKAGE": str(PACKAGE)}
