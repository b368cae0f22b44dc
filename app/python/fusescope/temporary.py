"""Keeps the compilers' temporary files where they are removed even if this process is killed."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from unittest import mock


@contextlib.contextmanager
def temporary_files_in_workspace() -> Iterator[None]:
    workspace = os.environ.get("FUSESCOPE_WORKSPACE")
    if workspace is None:
        yield
        return
    # These fix the places of the caches, which should outlast the recording.
    from torch._inductor import codecache

    codecache.cache_dir()
    with mock.patch.dict(os.environ, TMPDIR=workspace), mock.patch.object(tempfile, "tempdir", workspace):
        yield
