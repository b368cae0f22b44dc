"""Runs parts of the agent in the test's own process."""

import contextlib
import json

import torch

from fusescope.regions.capture.hooks import Capture
from fusescope.regions.capture.session import Session
from fusescope.spool import Spool
from fusescope.watch.hooks import Watch


@contextlib.contextmanager
def capturing(folder, source="auto"):
    torch._dynamo.reset()
    with Capture(Watch.of_this_process(), Session(Spool(str(folder)), source)) as capture:
        yield capture


def messages(folder, event):
    lines = [line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]
    return [own for own in map(json.loads, lines) if own["event"] == event]
