"""How long `fusescope record --no-whole-step` takes on decoder_train.py, and how much memory it needs.

python tests/benchmarks/time_to_answer.py [caches] [peer] [layers] [memory] [workers] [replay] [bert]

The peer is Thunder's report. `peer`, `replay` and `bert` need a GPU with nvFuser. The rest run on a CPU too.
"""

import contextlib
import functools
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import fusescope

ROOT = Path(__file__).resolve().parents[2]
DECODER = ROOT / "tests/workloads/decoder_train.py"
HAS_GPU = shutil.which("nvidia-smi") is not None
# On a CPU, the default model would vanish beside torch's own libraries.
HEAVY = [] if HAS_GPU else ["--shape", "8", "512", "1024"]
MODEL = f"""
import sys, torch
sys.path.insert(0, {str(DECODER.parent)!r})
from decoder_train import Decoder
model = Decoder(2, 2048, 1024).to("cuda", torch.bfloat16)
x = torch.randn(8, 1024, 2048, device="cuda", dtype=torch.bfloat16)
"""
IMPORTS = "import torch._inductor.compile_fx" + (", thunder.dynamo.report" if HAS_GPU else "")
THUNDERS_STEP = (
    f"{MODEL}from thunder.dynamo import thunderfx\nthunderfx(model)(x).backward()\ntorch.cuda.synchronize()"
)
THUNDERS_REPORT = f"""{MODEL}from thunder.dynamo.report import thunderfx_benchmark_report
thunderfx_benchmark_report(model, sys.argv[1], compare_fusion=True)(x)
"""


@dataclass
class Cost:
    total_s: float = 0
    capture_s: float = 0  # Until the run file appears
    # By "host" and "device"
    peak_mb: Counter = field(default_factory=Counter)  # Of all processes, less each worker's fixed cost
    worker_mb: Counter = field(default_factory=Counter)  # Of the largest worker
    run: Path | None = None


def descendants(pid):
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from descendants(int(child))
    yield pid


def device_mb_by_process():
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    rows = subprocess.check_output(query, text=True).splitlines() if HAS_GPU else []
    return {int(pid): int(mib) * 2**20 / 1e6 for pid, mib in (row.split(",") for row in rows)}


def add_memory(cost, pid, fixed):
    """A worker counts with the compilers that it starts."""
    resident_mb, workers = {}, []
    for process in descendants(pid):
        with contextlib.suppress(OSError):
            resident_mb[process] = int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096 / 1e6
            if b"fusescope.worker" in Path(f"/proc/{process}/cmdline").read_bytes():
                workers.append(process)
    device_mb = {process: mb for process, mb in device_mb_by_process().items() if process in resident_mb}
    for place, used_mb in (("host", resident_mb), ("device", device_mb)):
        each_mb = [sum(used_mb.pop(member, 0) for member in descendants(worker)) for worker in workers]
        beyond_mb = sum(max(0, mb - fixed.worker_mb[place]) for mb in each_mb)
        cost.worker_mb[place] = max([cost.worker_mb[place], *each_mb])
        cost.peak_mb[place] = max(cost.peak_mb[place], sum(used_mb.values()) + beyond_mb)


def cost_of(arguments, caches, run=None, fixed=None, limit_s=float("inf")):
    """Memory is watched only if `fixed`, the cost of an idle worker, is given."""
    folder = WORK / caches
    folder.mkdir(exist_ok=True)
    places = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
    environment = os.environ | dict.fromkeys(places, str(folder))
    cost, start = Cost(run=run), time.perf_counter()
    with (WORK / "log").open("w") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
    while process.poll() is None:
        cost.total_s = time.perf_counter() - start
        if run and not run.exists():
            cost.capture_s = cost.total_s
        if fixed:
            add_memory(cost, process.pid, fixed)
        if cost.total_s > limit_s:
            os.killpg(process.pid, signal.SIGKILL)
            return cost
        time.sleep(0.05)
    assert process.returncode == 0, (WORK / "log").read_text()
    return cost


def record(caches, *arguments, fixed=None):
    run = Path(tempfile.mkdtemp(dir=WORK)) / "run.fusescope"
    return cost_of(
        ["-m", "fusescope", "record", "--no-whole-step", "-o", run, *arguments], caches, run, fixed
    )


@functools.cache
def cold():
    return record("shared", DECODER)


@functools.cache
def warm():
    cold()
    return record("shared", DECODER)


def caches():
    first_step = ["-c", THUNDERS_STEP] if HAS_GPU else [DECODER, "--compile", "--steps", "1"]
    floor_s = cost_of(first_step, "first-step").total_s
    cold_s, warm_s = cold().total_s, warm().total_s
    print(f"The first compiled step takes {floor_s:.1f} s.")
    print(f"Cold: {cold_s:.1f} s, {cold_s / floor_s:.2f} times that (aim 1.4). Warm: {warm_s:.1f} s.")
    print(f"Of those, capture takes {cold().capture_s:.1f} s and {warm().capture_s:.1f} s.")
    return warm_s < 0.8 * cold_s


@functools.cache
def thunders_report_s():
    return cost_of(["-c", THUNDERS_REPORT, WORK / "report"], "peer", limit_s=7 * cold().total_s).total_s


def peer():
    ours_s, peer_s = cold().total_s, thunders_report_s()
    bound = "over " if peer_s > 7 * ours_s else ""
    print(
        f"{ours_s:.1f} s against {bound}{peer_s:.1f} s: {bound}{peer_s / ours_s:.1f} times faster (target 6)."
    )
    return peer_s >= 6 * ours_s


def layers():
    cold()
    costs = [record("shared", "--no-overlap", DECODER, "--layers", count) for count in (2, 24)]
    for count, cost in zip((2, 24), costs, strict=True):
        regions = len(fusescope.open(cost.run).view("regions"))
        measuring_s = cost.total_s - cost.capture_s
        print(
            f"{count} layers: capture {cost.capture_s:.1f} s, then {measuring_s:.1f} s for {regions} regions."
        )
    few, many = costs
    is_level = many.total_s - many.capture_s <= 1.1 * (few.total_s - few.capture_s)
    return is_level and many.capture_s <= 12 * few.capture_s


def memory():
    example = ROOT / "resources/examples/two_regions.py"
    fixed = record("fixed", "--workers", "1", "--no-overlap", example, fixed=Cost())
    own = cost_of([DECODER, *HEAVY, "--steps", "2"], "shared", fixed=Cost())
    ours = record("shared", DECODER, *HEAVY, fixed=fixed)
    places = ["host", "device"] if HAS_GPU else ["host"]
    for place in places:
        print(
            f"On the {place}: {ours.peak_mb[place]:.0f} MB against the script's {own.peak_mb[place]:.0f} "
            f"(target 1.5 times), beside {fixed.worker_mb[place]:.0f} MB for each worker."
        )
    return all(0 < ours.peak_mb[place] <= 1.5 * own.peak_mb[place] for place in places)


def median_ratio(name, cost, base):
    times_us, base_us = (
        {(row["region"], row["provider"], row["cache"]): row["device_us"] for row in rows}
        for rows in (fusescope.open(each.run).view("timings") for each in (cost, base))
    )
    ratios = sorted(times_us[key] / base_us[key] for key in base_us)
    median, spread = statistics.median(ratios), f"from {ratios[0]:.3f} to {ratios[-1]:.3f}"
    print(f"{name}: median {median:.3f} of {len(ratios)} timings, {spread}.")
    return median


def replay():
    run = WORK / "replay.fusescope"
    ours = cost_of(["-m", "fusescope", "replay", cold().run, "-o", run], "replay", run)
    factor = thunders_report_s() / ours.total_s
    print(
        f"A replay on cold caches: {ours.total_s:.1f} s, {factor:.1f} times faster than the peer (target 7)."
    )
    return abs(median_ratio("The replay over the recording", ours, cold()) - 1) <= 0.02 and factor >= 7


def bert():
    run, script = WORK / "bert.fusescope", DECODER.with_name("stock_train.py")
    total_s = cost_of(["-m", "fusescope", "record", "-o", run, script, "bert", "--compile"], "bert").total_s
    print(f"The default recording of BERT: {total_s:.0f} s (target 180).")
    return total_s <= 180


def workers():
    median_ratio("A second recording over the first", warm(), cold())
    alone = record("shared", "--workers", "1", "--no-overlap", DECODER)
    return abs(median_ratio("Overlapping workers over one that waits", cold(), alone) - 1) <= 0.03


if __name__ == "__main__":
    parts = {part.__name__: part for part in (caches, peer, layers, memory, workers, replay, bert)}
    names = sys.argv[1:] or [name for name in parts if HAS_GPU or name not in ("peer", "replay", "bert")]
    if not parts.keys() >= set(names):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary:
        WORK = Path(temporary)
        cost_of(["-c", IMPORTS], "imports")  # Whoever came first would pay for a cold disk.
        missed = [name for name in names if not parts[name]()]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)
