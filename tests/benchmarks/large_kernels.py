"""Modelled bytes against counters, and times against Nsight Compute, for kernels far larger than L2.

python tests/benchmarks/large_kernels.py (needs nvFuser, Thunder and `ncu`)
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import fusescope
from fusescope.regions.programs import Programs
from fusescope.worker.inductor import Inductor
from fusescope.worker.nvfuser import Nvfuser
from fusescope.worker.providers import Eager

LEAST_BYTES = 2_000_000_000
TOLERANCE = 0.03


def workload():
    def rms_norm(x, gain):
        return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain

    def gate(x, y):
        return torch.sigmoid(x) * y

    def halves(x):
        return x[:, :2048] * x[:, 2048:]

    x, y = (torch.randn(1 << 17, 4096, device="cuda") for _ in range(2))
    torch.compile(rms_norm)(x, x[0].clone())
    torch.compile(gate)(x, y)
    torch.compile(halves)(x)


def replay(path):
    """Runs each provider once, in the order of the kernels view, where Nsight Compute is watching."""
    run = fusescope.open(path)
    for row in run.view():
        programs = Programs.of(run.region(row["region"]))
        inputs = programs.make_inputs()
        for provider in (
            Nvfuser(programs, inputs),
            Inductor(programs, "thunder", inputs, ""),
            Eager(programs, "thunder"),
        ):
            call = provider.bind(inputs)
            call()
            torch.cuda.synchronize()
            with torch.cuda.profiler.profile():
                call()
                torch.cuda.synchronize()


def nsight_times_us(path):
    log = path.with_suffix(".csv")
    options = "--clock-control none --profile-from-start off --metrics gpu__time_duration.sum"
    options += " --print-units base --csv"
    subprocess.run(
        ["ncu", *options.split(), "--log-file", log, sys.executable, __file__, "replay", path], check=True
    )
    rows = csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"'))
    return [float(row["Metric Value"].replace(",", "")) / 1000 for row in rows]


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.fusescope"
        command = [
            sys.executable,
            "-m",
            "fusescope",
            "record",
            "--no-whole-step",
            "--counters",
            "-o",
            path,
            __file__,
            "workload",
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        kernels = [row for row in fusescope.open(path).view("kernels") if row["grid"]]
        refusals = [
            row["message"] for row in fusescope.open(path).view("problems") if row["kind"] == "counters"
        ]
        assert not refusals, refusals
        peer_us = nsight_times_us(path)
    assert len(peer_us) == sum(row["count"] for row in kernels) == len(kernels), (peer_us, kernels)

    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    print(f"{'provider':9}{'kernel':58}{'GB':>7}{'counters':>9}{'off':>7}{'us':>9}{'ncu':>9}{'off':>7}")
    errors = []
    for row, their_us in zip(kernels, peer_us, strict=True):
        if row["bytes"] < LEAST_BYTES:
            continue
        bytes_off, time_off = row["bytes"] / row["measured_bytes"] - 1, row["median_us"] / their_us - 1
        errors.append((abs(bytes_off), abs(time_off)))
        print(
            f"{row['provider']:9}{row['label'][:56]:58}"
            f"{row['bytes'] / 1e9:7.3f}{row['measured_bytes'] / 1e9:9.3f}"
            f"{bytes_off:+7.1%}{row['median_us']:9.1f}{their_us:9.1f}{time_off:+7.1%}"
        )
    worst_bytes, worst_time = map(max, zip(*errors, strict=True))
    print(f"{len(errors)} kernels; worst: bytes {worst_bytes:.1%}, time {worst_time:.1%}; target 3%")
    return 0 if max(worst_bytes, worst_time) <= TOLERANCE else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        {"workload": workload, "replay": replay}[sys.argv[1]](*sys.argv[2:])
    else:
        sys.exit(main())
