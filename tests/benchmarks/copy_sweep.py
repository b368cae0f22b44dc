"""The copy sweep beside Triton's perf_report, with the same providers and sizes.

python tests/benchmarks/copy_sweep.py (needs a GPU with 12 GB free)
"""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fusescope

PROVIDERS = ["torch", "triton", "cuda", "cuda-vectorized"]
SIZES = [2**power for power in range(12, 32)]


def run_peer(folder):
    """As Triton's tutorials write it: inputs are made for each point, and do_bench has its defaults."""
    import torch
    import triton

    from fusescope.worker.copy_providers import copy_workload

    @triton.testing.perf_report(
        triton.testing.Benchmark(["N"], SIZES, "provider", PROVIDERS, PROVIDERS, "peer", {}, x_log=True)
    )
    def benchmark(N, provider):  # noqa: N803
        source = torch.randn(N, device="cuda", dtype=torch.float16)
        to = torch.empty_like(source)
        return triton.testing.do_bench(copy_workload(provider, to, source).call, quantiles=[0.5, 0.2, 0.8])

    start = time.perf_counter()
    benchmark.run(return_df=True).to_csv(folder / "peer.csv", index=False)
    print(f"perf_report's own loop took {time.perf_counter() - start:.1f} s")


def explain_difference(size):
    """Times one kernel after our flush and after do_bench's, which leaves L2 full of lines to write back."""
    import torch
    import triton

    from fusescope import sampling
    from fusescope.worker.copy_providers import copy_workload

    source = torch.randn(size, device="cuda", dtype=torch.float16)
    to, flushed = torch.empty_like(source), triton.runtime.driver.active.get_empty_cache_for_benchmark()
    for provider in PROVIDERS:
        copy = copy_workload(provider, to, source)
        after_read_us, after_write_us = (
            statistics.median(
                sampling.valid_us(sampling.sample("cuda:0", [workload], only=[kind])[0]["series"][0])
            )
            for workload, kind in ((copy, "cold"), (sampling.Workload(copy.call, flushed.zero_), "warm"))
        )
        events_us = 1000 * triton.testing.do_bench(copy.call, return_mode="median")
        print(
            f"2^{size.bit_length() - 1} {provider}: {after_read_us:.1f} us after a read flush, "
            f"{after_write_us:.1f} us after a write flush, {events_us:.1f} us between do_bench's events"
        )


def seconds(*arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def main(folder):
    ours = ["-m", "fusescope", "sweep", "copy", "--force", "-o", folder / "copy.fusescope"]
    seconds(*ours, "--sizes", "2^12,2^31")  # Fills Triton's cache and the disk's for both.
    import_s, _ = seconds("-c", "import os, torch, triton; torch.ones(1, device='cuda'); os._exit(0)")
    our_s, _ = seconds(*ours)
    peer_s, peer_output = seconds(__file__, folder)
    print(f"{peer_output}Whole processes: fusescope {our_s:.1f} s, perf_report {peer_s:.1f} s")
    print(f"That is {peer_s / our_s:.2f} times sooner (target 3)")
    print(f"Importing torch and Triton and starting CUDA, in turn, takes {import_s:.1f} s")

    us = {
        (p["series"], p["x"]): p["device_us"]
        for p in fusescope.open(folder / "copy.fusescope").view("sweeps")
    }
    with (folder / "peer.csv").open() as file:
        peer_ms = {int(float(row[0])): list(map(float, row[1:])) for row in list(csv.reader(file))[1:]}
    worst, least_share = 0, 2
    for size in SIZES[14:]:
        differences = [
            us[name, size] / 1000 / ms - 1 for name, ms in zip(PROVIDERS, peer_ms[size], strict=True)
        ]
        share = us["torch", size] / us["cuda-vectorized", size]
        times = " ".join(
            f"{name} {us[name, size]:.1f} us ({d:+.1%})"
            for name, d in zip(PROVIDERS, differences, strict=True)
        )
        print(f"2^{size.bit_length() - 1}: {times}; cuda-vectorized reaches {share:.1%} of torch")
        worst = max(worst, *map(abs, differences)) if size >= 2**27 else worst
        least_share = min(least_share, share)
    print(f"From 2^27 up the two differ by at most {worst:.1%} (target 3%)")
    print(f"From 2^26 up cuda-vectorized reaches at least {least_share:.1%} of torch (target 99%)")
    explain_difference(2**27)
    return 0 if peer_s >= 3 * our_s and worst <= 0.03 and least_share >= 0.99 else 1


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_peer(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            sys.exit(main(Path(name)))
