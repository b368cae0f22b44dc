"""Tunes scripts on cold caches, and sets the printed gain beside the script's own clock and an expert's step.

    python tests/benchmarks/tune.py [--keep FOLDER] [--programs FOLDER] [--runs N] [NAME...]

--programs holds nanoGPT and PyTorch's examples, with their data. It needs transformers, peft, timm and a GPU
to itself, and exits with 1 if it misses a target.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from job_peer import CLOCK, PROGRAMS, WORKLOADS

import fusescope

COMMAND = [sys.executable, "-m", "fusescope"]
STOCK = ("llama", "gpt2", "bert", "vit")
SCRIPTS = PROGRAMS | {name: f"{WORKLOADS}/stock_train.py {name} --steps 600 --compile" for name in STOCK}
LEAST_RATIOS = {"finetune": 3, "generate": 4}
MOST_TUNING_S, MOST_S_TO_FIRST_GAIN = 300, 90
LONG_JOB = ["--job-steps", "1000000"]  # These scripts stand for long jobs.


def started(command, cache, variables=(), **options):
    """Without a folder for them, it has torch's usual caches."""
    names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
    variables = os.environ | dict(variables) | {name: f"{cache}/{name}" for name in names if cache}
    return subprocess.Popen(list(map(str, command)), env=variables, cwd=GIVEN.programs, text=True, **options)


def tuned(words, plan, cache):
    """The seconds that it took, and those until the first firm gain."""
    began_s, first_gain_s = time.time(), float("inf")
    with started(
        [*COMMAND, "tune", *LONG_JOB, "--force", "-o", plan, *words], cache, stderr=subprocess.PIPE
    ) as tuning:
        for line in tuning.stderr:
            if line.startswith("fusescope"):
                print(line, end="", flush=True)
            if " is kept: " in line:
                first_gain_s = min(first_gain_s, time.time() - began_s)
    assert tuning.returncode == 0
    return time.time() - began_s, first_gain_s


def clocked_ms(name, sides, steps, folder):
    """The mean step of each side, which is a prefix, the script's words and a cache. All runs warm up side
    by side, and are then timed alone, in turn.
    """
    first, last = steps
    runs = []
    for turn in range(GIVEN.runs):
        for side in list(sides)[:: -1 if turn % 2 else 1]:
            prefix, words, cache = sides[side]
            clock = Path(folder, f"{side}-{turn}.json")
            command = [*prefix, sys.executable, "-c", CLOCK, clock, last, name not in ("words", "generate")]
            run = started([*command, *words], cache, {"CLOCK_WAITS": "1"}, stdout=subprocess.DEVNULL)
            runs.append((side, clock, run))
    for _, _, run in runs:
        os.waitid(os.P_PID, run.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    times_ms = {side: [] for side in sides}
    for side, clock, run in runs:
        run.send_signal(signal.SIGCONT)
        assert run.wait() == 0
        ends_s = json.loads(clock.read_text())[first - 2 : last]
        times_ms[side].append(1e3 * (ends_s[-1] - ends_s[0]) / (len(ends_s) - 1))
    print(f"{name}, in ms:", {side: [round(ms, 2) for ms in own] for side, own in times_ms.items()})
    return {side: statistics.mean(own) for side, own in times_ms.items()}


def measure(name, cache):
    """Whether it meets its own targets, and its step over that by hand."""
    words, plan = SCRIPTS[name].split(), Path(GIVEN.keep or cache, f"{name}.plan.json")
    tuning_s, first_gain_s = tuned(words, plan, cache)
    [summary] = [
        row["finding"]
        for row in fusescope.open(plan.with_suffix(".fusescope")).view("summary")
        if row["topic"] == "tuned"
    ]
    if not (said := re.search(r"([\d.]+) times as fast .* over steps (\d+) to (\d+)", summary)):
        return False, None
    printed, steps = float(said[1]), (int(said[2]), int(said[3]))
    sides = {"plain": ([], words, cache), "tuned": ([*COMMAND, "apply", plan, "--"], words, cache)}
    if name in STOCK:
        sides["by hand"] = [], [*words[:-1], "--by-hand"], None
    times_ms = clocked_ms(name, sides, steps, cache)
    plain_ms, tuned_ms = times_ms["plain"], times_ms["tuned"]
    ratio = plain_ms / tuned_ms
    print(f"{name}: {plain_ms:.2f} to {tuned_ms:.2f} ms, {ratio:.2f} times, where tune printed {printed:.2f}")
    print(f"  tuning took {tuning_s:.0f} s, and its first firm gain {first_gain_s:.0f} s", flush=True)
    is_met = abs(printed / ratio - 1) <= 0.05 and ratio > LEAST_RATIOS.get(name, 1)
    if name in LEAST_RATIOS:
        is_met &= tuning_s <= MOST_TUNING_S and first_gain_s <= MOST_S_TO_FIRST_GAIN
    if name not in STOCK:
        return is_met, None
    by_hand_ms = times_ms["by hand"]
    print(f"  by hand {by_hand_ms:.2f} ms: {tuned_ms / by_hand_ms - 1:+.1%}", flush=True)
    return is_met and tuned_ms <= by_hand_ms, tuned_ms / by_hand_ms


def main():
    results = []
    for name in GIVEN.names or [name for name in SCRIPTS if name != "words"]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            results.append(measure(name, cache))
    shares = [share for _, share in results if share]
    if shares:
        print(f"Over the steps by hand: {statistics.geometric_mean(shares) - 1:+.1%} (target -10%)")
    return not all(is_met for is_met, _ in results) or statistics.geometric_mean(shares or [0.5]) > 0.9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=os.path.abspath, help="a folder for the plans and runs")
    parser.add_argument("--programs", default=".")
    parser.add_argument("--runs", type=int, default=2, help="of each side, by the script's own clock")
    parser.add_argument("names", nargs="*")
    GIVEN = parser.parse_args()
    sys.exit(main())
