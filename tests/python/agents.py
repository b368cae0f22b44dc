"""Runs parts of the agent in the test's own process."""

import contextlib
import json

import torch

from fusescope.regions.capture.hooks import Capture
from fusescope.regions.capture.session import Session
from fusescope.regions.programs import Programs
from fusescope.spool import Spool
from fusescope.watch.hooks import Watch


@contextlib.contextmanager
def capturing(folder, source="auto"):
    torch._dynamo.reset()
    with Capture(Watch.of_this_process(), Session(Spool(str(folder)), source)) as capture:
        yield capture


def assert_each_runs(regions):
    """From its stored form, as a worker would run it."""
    assert regions
    for region in regions:
        programs = Programs.of(region)
        assert (
            programs.aten_function()(*programs.make_inputs().arguments(programs.definition["aten"]))
            is not None
        )


def messages(folder, event):
    lines = [line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]
    return [own for own in map(json.loads, lines) if own["event"] == event]
