"""Keeps the compilers' temporary files where they are removed even if this process is killed."""

import os
import tempfile


def keep_temporary_files_in_workspace() -> None:
    # This fixes the places of the caches, which should outlast the recording.
    from torch._inductor import codecache

    codecache.cache_dir()
    os.environ["TMPDIR"] = tempfile.tempdir = os.environ.get("FUSESCOPE_WORKSPACE") or tempfile.gettempdir()
