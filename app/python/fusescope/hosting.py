"""`fusescope.benchmark_host`: the host time of an nvFuser definition, with a benchmark's assertions."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from fusescope import availability
from fusescope.adapters.tensors import device_of
from fusescope.command import run_command
from fusescope.native import MeasureError
from fusescope.recording import record
from fusescope.run import Run


def benchmark_host(
    define: Callable[[Any], object],
    inputs: Sequence[Any],
    *,
    reference: Callable[..., Any] | None = None,
    segments: int | None = None,
    sizes: Sequence[int] = (),
    providers: Sequence[str] = ("nvfuser",),
    repeats: int = 1,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> Run:
    """Times `define(fd)` on `inputs` in the three host modes. The result's `host` view has the figures.

    Raises AssertionError unless nvFuser cuts it into `segments` segments and its outputs match
    `reference(*inputs)`. The dynamic mode, at `sizes`, needs the reference.
    """
    if device_of(inputs).type != "cuda":
        raise MeasureError(f"{availability.NEEDS_GPU}, and these inputs are not on one.")
    if failure := availability.import_failure("nvfuser_direct", "nvFuser"):
        raise MeasureError(f"{failure}.")
    from nvfuser_direct import FusionDefinition

    with FusionDefinition() as fusion:
        define(fusion)

    def execute() -> None:
        fusion.execute(list(inputs))

    compared = sorted({"nvfuser", "eager", *providers})
    run = record(
        execute, output=output, force=force, regions="nvfuser", providers=compared, reference=reference
    )
    timing = next(row for row in run.view("timings") if row["provider"] == "nvfuser")
    if timing["status"] != "ok" or (reference and not timing["checked"]):
        reason = timing["status"] if timing["status"] != "ok" else "see the run's problems"
        raise AssertionError(f"nvFuser's outputs were not found to match the reference: {reason}")
    found = [row["scheduler"] for row in run.view("segments") if row["provider"] == "nvfuser"]
    if segments not in (None, len(found)):
        raise AssertionError(f"nvFuser made {len(found)} segments, not {segments}: {', '.join(found)}")
    options = ["--providers", ",".join(providers), "--repeats", str(repeats)]
    run_command(["host", str(run.path), *options, *(["--sizes", ",".join(map(str, sizes))] if sizes else [])])
    return run
