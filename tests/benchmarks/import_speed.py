"""Import plus `show kernels` on a large trace, beside HolisticTraceAnalysis's kernel breakdown.

python tests/benchmarks/import_speed.py SMALL/trace.json LARGE.json [PYTHON_WITH_HTA]

The traces are of 200 MB and 2 GB. The first must be alone in its folder, which HTA reads whole.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = """
import sys
from hta.trace_analysis import TraceAnalysis
print(TraceAnalysis(trace_dir=sys.argv[1]).get_gpu_kernel_breakdown(visualize=False)[1])
"""


def cost(*commands):
    """Seconds in all, and the peak megabytes of the hungriest process."""
    start = time.perf_counter()
    peak_mb = 0
    for command in commands:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        peak_mb = max(peak_mb, usage.ru_maxrss * 1024 / 1e6)
    return time.perf_counter() - start, peak_mb


def our_cost(trace):
    with tempfile.TemporaryDirectory() as folder:
        command, run = [sys.executable, "-m", "fusescope"], f"{folder}/run.fusescope"
        return cost([*command, "import", "-o", run, trace], [*command, "show", run, "kernels"])


def main(small, large, peer_python=sys.executable):
    our_cost(small)  # Both then find the file in the page cache.
    small_s, small_mb = our_cost(small)
    peer_s, peer_mb = cost([peer_python, "-c", PEER, Path(small).parent])
    large_s, large_mb = our_cost(large)
    print(f"small: fusescope {small_s:.2f} s, {small_mb:.0f} MB (target 200)")
    print(f"       HTA {peer_s:.1f} s, {peer_mb:.0f} MB")
    print(f"       {peer_s / small_s:.1f} times faster (target 10)")
    print(f"large: {large_s:.1f} s, {large_s / small_s:.1f} times as long (target 12)")
    print(f"       {large_mb:.0f} MB (target 600)")
    return (
        0 if peer_s >= 10 * small_s and small_mb <= 200 and large_s <= 12 * small_s and large_mb <= 600 else 1
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
