"""Reads a run file. Needs no torch, and executes nothing that the run holds."""

import os
from pathlib import Path

from fusescope import native
from fusescope.native import Json


class Run:
    """A run file. Each method reads the file as it is now."""

    def __init__(self, path: str | os.PathLike[str], keep_alive: object = None) -> None:
        self.path = Path(path).absolute()
        self._keep_alive = keep_alive

    def view(self, name: str = "regions") -> list[Json]:
        """The rows that `fusescope show RUN NAME --format json` prints."""
        rows: list[Json] = native.call("view", path=str(self.path), name=name)
        return rows

    def region(self, region_id: str) -> Json:
        """The stored form of the region whose id starts with `region_id`."""
        region: Json = native.call("region", path=str(self.path), id=region_id)
        return region

    def __repr__(self) -> str:
        return f"fusescope.open({str(self.path)!r})"


def open(path: str | os.PathLike[str]) -> Run:  # noqa: A001
    """Opens a run. Raises InputError for anything else."""
    run = Run(path)
    run.view("facts")
    return run
