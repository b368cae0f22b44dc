"""Tunes scripts on cold caches, and sets the printed gain beside the script's own clock and an expert's step.

    python tests/benchmarks/tune.py [--keep FOLDER] [--programs FOLDER] [--runs N] [NAME...]

--programs holds nanoGPT and PyTorch's examples, with their data. It needs transformers, peft, timm and a GPU
to itself, and exits with 1 if it misses a target.
"""

import argparse
import atexit
import contextlib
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
SIDE_BY_SIDE = 4  # Scripts whose runs are in memory at once
STEPS_PER_TURN = 40  # A shared host's speed wanders, so the runs take short turns.
LONG_JOB = ["--job-steps", "1000000"]  # These scripts stand for long jobs.


def started(command, cache, variables=(), **options):
    names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
    variables = os.environ | dict(variables) | {name: f"{cache}/{name}" for name in names}
    return subprocess.Popen(list(map(str, command)), env=variables, cwd=GIVEN.programs, text=True, **options)


def kill_group(run):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(run.pid, signal.SIGKILL)


def has_stopped(run):
    """Waits until it does, or ends."""
    return os.waitid(os.P_PID, run.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED


class Script:
    def __init__(self, name, cache):
        self.name, self.cache, self.words = name, cache, SCRIPTS[name].split()
        self.plan = Path(GIVEN.keep or cache, f"{name}.plan.json")
        self.first_gain_s, self.runs = float("inf"), []

    def tune(self):
        began_s = time.time()
        command = [*COMMAND, "tune", *LONG_JOB, "--force", "-o", self.plan, *self.words]
        with started(command, self.cache, stderr=subprocess.PIPE) as tuning:
            for line in tuning.stderr:
                if line.startswith("fusescope"):
                    print(line, end="", flush=True)
                if " is kept: " in line:
                    self.first_gain_s = min(self.first_gain_s, time.time() - began_s)
        assert tuning.returncode == 0
        self.tuning_s = time.time() - began_s
        rows = fusescope.open(self.plan.with_suffix(".fusescope")).view("summary")
        [summary] = [row["finding"] for row in rows if row["topic"] == "tuned"]
        self.said = re.search(r"([\d.]+) times as fast .* over steps (\d+) to (\d+)", summary)

    def start_runs(self):
        """Each stops itself once it has warmed up."""
        sides = {"plain": ([], self.words), "tuned": ([*COMMAND, "apply", self.plan, "--"], self.words)}
        if self.name in STOCK:
            sides["by hand"] = [], [*self.words[:-1], "--by-hand"]
        for turn in range(GIVEN.runs):
            for side in list(sides)[:: -1 if turn % 2 else 1]:
                (prefix, words), clock = sides[side], Path(self.cache, f"{side}-{turn}.json")
                command = [*prefix, sys.executable, "-c", CLOCK, clock, self.said[3], self.name != "generate"]
                turns = {"CLOCK_TURN_STEPS": str(STEPS_PER_TURN)}
                run = started(
                    [*command, *words], self.cache, turns, stdout=subprocess.DEVNULL, start_new_session=True
                )
                atexit.register(kill_group, run)
                self.runs.append((side, clock, run))

    def mean_steps_ms(self):
        times_ms, waiting = {}, [run for _, _, run in self.runs]
        while waiting:
            os.killpg((run := waiting.pop(0)).pid, signal.SIGCONT)
            if has_stopped(run):
                waiting.append(run)
            else:
                kill_group(run)  # Its workers
        for side, clock, run in self.runs:
            assert run.wait() == 0
            ends_s = json.loads(clock.read_text())[int(self.said[2]) - 2 : int(self.said[3])]
            times_ms.setdefault(side, []).append(1e3 * (ends_s[-1] - ends_s[0]) / (len(ends_s) - 1))
        print(f"{self.name}, in ms:", {side: [round(ms, 2) for ms in own] for side, own in times_ms.items()})
        return {side: statistics.mean(own) for side, own in times_ms.items()}

    def verdict(self):
        """Whether it meets its own targets, and its step over that by hand."""
        if not self.said:
            return False, None
        name, printed, times_ms = self.name, float(self.said[1]), self.mean_steps_ms()
        plain_ms, tuned_ms = times_ms["plain"], times_ms["tuned"]
        ratio = plain_ms / tuned_ms
        print(f"{name}: {plain_ms:.2f} to {tuned_ms:.2f} ms, {ratio:.2f} times, printed as {printed:.2f}")
        print(
            f"  tuned in {self.tuning_s:.0f} s, with a first firm gain at {self.first_gain_s:.0f} s",
            flush=True,
        )
        is_met = abs(printed / ratio - 1) <= 0.05 and ratio > LEAST_RATIOS.get(name, 1)
        if name in LEAST_RATIOS:
            is_met &= self.tuning_s <= MOST_TUNING_S and self.first_gain_s <= MOST_S_TO_FIRST_GAIN
        if name not in STOCK:
            return is_met, None
        by_hand_ms = times_ms["by hand"]
        print(f"  by hand {by_hand_ms:.2f} ms: {tuned_ms / by_hand_ms - 1:+.1%}", flush=True)
        return is_met and tuned_ms <= by_hand_ms, tuned_ms / by_hand_ms


def verdicts_on(scripts):
    """Each is tuned alone. Their runs warm up side by side, and are then timed alone, in turn."""
    for script in scripts:
        script.tune()
    for script in scripts:
        if script.said:
            script.start_runs()
    for _, _, run in (own for script in scripts for own in script.runs):
        assert has_stopped(run)
    return [script.verdict() for script in scripts]


def main():
    names, results = GIVEN.names or [name for name in SCRIPTS if name != "words"], []
    for first in range(0, len(names), SIDE_BY_SIDE):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
            group = names[first : first + SIDE_BY_SIDE]
            results += verdicts_on([Script(name, tempfile.mkdtemp(dir=caches)) for name in group])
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
