"""Starts capture in every Python that the user's command runs. The recorder puts this on PYTHONPATH."""

import importlib.machinery
import importlib.util
import io
import os
import sys


def _run_hidden_sitecustomize() -> None:
    own = os.path.realpath(__file__)
    others = [path for path in sys.path if os.path.realpath(os.path.join(path, "sitecustomize.py")) != own]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _start_capture() -> None:
    settings = os.environ["FUSESCOPE_CAPTURE"]
    try:
        from fusescope.capture.startup import capture_this_process

        capture_this_process(settings)
    except (AttributeError, ImportError, TypeError) as error:
        from fusescope.torch_versions import untested_warning

        # The hooks stand on private parts of torch, which another release may lack.
        warning = untested_warning(sys.modules["torch"].__version__)
        if warning is None:
            raise
        sys.exit(f"Capture cannot start ({error}). {warning}")


_run_hidden_sitecustomize()
# The script may start tools that run on an older Python.
if "FUSESCOPE_CAPTURE" in os.environ and sys.version_info >= (3, 10):
    from fusescope.capture.imports import when_imported

    # A process that is killed loses what it has buffered, and a launcher gets no chance to flush.
    if "FUSESCOPE_WORKSPACE" in os.environ and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    when_imported("torch", _start_capture)
