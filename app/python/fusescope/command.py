"""Runs the `fusescope` command on behalf of the Python API."""

import subprocess
import sys

from fusescope.installation import COMMAND, command_environment
from fusescope.native import InputError, MeasureError

_BAD_INPUT = 2
_PREFIX = "fusescope: "


def run_command(arguments: list[str]) -> None:
    """Passes its messages on as they come, and drops its table. A failure is raised, with its message."""
    command = [str(COMMAND), *arguments]
    failure = ""
    with subprocess.Popen(
        command,
        env=command_environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stderr or ():
            print(line, end="", file=sys.stderr)
            failure = line.removeprefix(_PREFIX) if line.startswith(_PREFIX) else failure + line
    if process.returncode != 0:
        raise (InputError if process.returncode == _BAD_INPUT else MeasureError)(failure.strip())
