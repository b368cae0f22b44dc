"""What the agent does in a process before that has imported torch, which it may never do."""

import functools
import io
import os
import sys

from fusescope.adapters.imports import when_imported
from fusescope.agent import trackers


def _start(settings: str) -> None:
    try:
        import json

        from fusescope.agent.startup import start_agent

        start_agent(json.loads(settings))
    except (AttributeError, ImportError, TypeError) as error:
        from fusescope.torch_versions import untested_warning

        # The hooks stand on private parts of torch, which another release may lack.
        warning = untested_warning(sys.modules["torch"].__version__)
        if warning is None:
            raise
        sys.exit(f"Capture cannot start ({error}). {warning}")


def await_torch(settings: str, workspace: str | None) -> None:
    """A script that has a workspace will be ended early. Without one, this is real training."""
    if workspace:
        # A process that is killed loses what it has buffered, and a launcher gets no chance to flush.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        trackers.switch_off(workspace)
        # This is among the first things that torch imports. core/launch/script.cpp looks for the file.
        when_imported("torch._utils", lambda: open(os.path.join(workspace, "agent"), "w").close())
    when_imported("torch", functools.partial(_start, settings))
