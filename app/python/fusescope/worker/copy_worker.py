"""Starts the worker of the copy sweep. Starting takes longer than the sweep, so its steps overlap."""

import os
from concurrent.futures import ThreadPoolExecutor

from fusescope import native


def _hash_triton() -> None:
    """Triton reads all of its own compiler before it looks into its cache."""
    from triton.runtime.cache import triton_key

    triton_key()


def main() -> None:
    device = os.environ["FUSESCOPE_COPY_DEVICE"]
    # A step that fails here fails again when a job needs it, and is reported then.
    with ThreadPoolExecutor() as threads:
        if device != "cpu":
            threads.submit(native.call, "device", device=device)
            threads.submit(_hash_triton)
        from fusescope.worker.copy_job import CopyJob
        from fusescope.worker.serve import serve

    serve(CopyJob)
