"""The time, memory and size of reports on large runs, and the memory of importing one.

python tests/benchmarks/report_scale.py
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from large_runs import run_of_regions, trace_of_kernels
from support import CASES, COMMAND, SAMPLE

MOST_SECONDS = 10
MOST_MEGABYTES = 5
MOST_IMPORT_MEGABYTES = 300


def cost(*arguments):
    """The command's seconds, its peak megabytes, and a text of both."""
    start = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0, arguments
    core_s, peak_mb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    return seconds, peak_mb, f"{seconds:.1f} s ({core_s:.1f} s on a core), {peak_mb:.0f} MB of memory"


def meets_targets(title, run, folder):
    report = folder / "report.html"
    seconds, _, text = cost("report", run, "-o", report)
    megabytes = report.stat().st_size / 1e6
    print(f"{title}: {text}, a report of {megabytes:.2f} MB")
    return seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In another process, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            trace = pool.submit(trace_of_kernels, folder / "trace.json", 100_000).result()
        _, import_mb, text = cost("import", "-o", folder / "kernels.fusescope", trace)
        print(f"Importing 100,000 kernels: {text} (target {MOST_IMPORT_MEGABYTES})")
        runs = {
            "The sample": SAMPLE,
            "2,000 regions": run_of_regions(folder / "regions.fusescope", 2000),
            "100,000 kernels": folder / "kernels.fusescope",
            "A graph of 100 segments": CASES / "hundred_segments.txt",
        }
        missed = [title for title, run in runs.items() if not meets_targets(title, run, folder)]
    print(f"Over {MOST_SECONDS} s or {MOST_MEGABYTES} MB: {', '.join(missed) or 'none'}")
    return 1 if missed or import_mb > MOST_IMPORT_MEGABYTES else 0


if __name__ == "__main__":
    sys.exit(main())
