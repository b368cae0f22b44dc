"""Tunes stock training scripts, and sets the result beside what an expert would do by hand.

    python tests/benchmarks/tune.py [--keep FOLDER] [--side-by-side] [llama|bert|resnet50|eager-llama...]

It needs transformers, timm and a GPU to itself. It exits with 1 if it misses a target.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "workloads" / "stock_train.py"
COMMAND = [sys.executable, "-m", "fusescope"]
TIMED_CASES = ("bert", "llama")
LONGER = ["--steps", 90]  # For a calmer median


def timed(cache, *command):
    """Its output and its seconds. `cache` names the compilers' folder."""
    began_s = time.time()
    variables = {"TORCHINDUCTOR_CACHE_DIR": f"{WORK}/{cache}", "TRITON_CACHE_DIR": f"{WORK}/{cache}/triton"}
    with (KEEP / f"{cache}.log").open("a") as log:
        output = subprocess.check_output(
            list(map(str, command)), text=True, env=os.environ | variables, stderr=log
        )
    return output, time.time() - began_s


def step_ms(cache, *command):
    output, wall_s = timed(cache, *command)
    median_ms = float(re.search(r"median step ([\d.]+) ms", output)[1])
    print(f"{cache}: {median_ms:.2f} ms per step, {wall_s:.0f} s in all", flush=True)
    return median_ms, wall_s


def with_printed_code(plan):
    rows = json.loads(
        subprocess.check_output(
            [*COMMAND, "show", plan.with_suffix(".fusescope"), "switches", "--format", "json"]
        )
    )
    code = "".join(row["code"] + "\n" for row in rows if row["code"])
    script = WORK / "pasted.py"
    script.write_text(SCRIPT.read_text().replace("times = []\n", code + "times = []\n"))
    return script


def model_of(case):
    return case.removeprefix("eager-")


def tune(case):
    arguments = [model_of(case), *["--compile"] * (model_of(case) == case)]
    plan = KEEP / f"{case}.plan.json"
    text, tune_s = timed(case, *COMMAND, "tune", "--force", "-o", plan, SCRIPT, *arguments)
    print(f"{case}, after {tune_s:.0f} s:\n{text}", flush=True)
    figures = {
        "tune_s": tune_s,
        "tuned_ms": step_ms(case, *COMMAND, "apply", plan, SCRIPT, *arguments, *LONGER)[0],
    }
    if case == "llama":
        figures["pasted_ms"] = step_ms(case, sys.executable, with_printed_code(plan), *arguments, *LONGER)[0]
    return figures


def peers(cases):
    """The seconds of cold runs, and the steps by hand."""
    cold_s = {
        model: step_ms(f"plain-{model}", sys.executable, SCRIPT, model, "--compile")[1]
        for model in TIMED_CASES
        if model in cases
    }
    by_hand_ms = {
        model: step_ms(f"plain-{model}", sys.executable, SCRIPT, model, "--by-hand", *LONGER)[0]
        for model in dict.fromkeys(map(model_of, cases))
    }
    return cold_s, by_hand_ms


def meets_targets(case, own, cold_s, by_hand_ms):
    excess = own["tuned_ms"] / by_hand_ms - 1
    print(f"{case}: {own['tuned_ms']:.2f} ms, by hand {by_hand_ms:.2f}: {excess:+.1%} (target +5%)")
    is_met = excess <= 0.05
    if "pasted_ms" in own:
        difference = own["pasted_ms"] / own["tuned_ms"] - 1
        print(f"  printed code {own['pasted_ms']:.2f} ms: {difference:+.1%} (target 3%)")
        is_met &= abs(difference) <= 0.03
    if cold_s:
        factor = own["tune_s"] / cold_s
        print(f"  tuning {own['tune_s']:.0f} s, a cold run {cold_s:.0f} s: {factor:.1f} times (target 5)")
        is_met &= factor <= 5
    return is_met


def side_by_side(lanes):
    """Each thread, and so each command that it starts, gets an equal share of the cores."""
    cores = sorted(os.sched_getaffinity(0))
    each = len(cores) // len(lanes)
    shares = iter([cores[place * each :][:each] for place in range(len(lanes))])
    paths = [str(Path(__file__).with_name("gpu_turns")), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.environ.setdefault("GPU_TURNS_LOCK", str(WORK / "lock"))
    return ThreadPoolExecutor(len(lanes), initializer=lambda: os.sched_setaffinity(0, next(shares)))


def main(cases, is_side_by_side):
    with side_by_side([*cases, "peers"]) if is_side_by_side else ThreadPoolExecutor(1) as pool:
        tuning, plain = {case: pool.submit(tune, case) for case in cases}, pool.submit(peers, cases)
    cold_s, by_hand_ms = plain.result()
    tuned = {case: own.result() for case, own in tuning.items()}
    met = [meets_targets(case, tuned[case], cold_s.get(case), by_hand_ms[model_of(case)]) for case in cases]
    best = min(tuned[case]["tuned_ms"] / by_hand_ms[model_of(case)] for case in cases)
    print(f"At best {1 - best:.1%} faster than by hand (target 5%).")
    return int(not (all(met) and best <= 0.95))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", help="a folder for the plans, runs and logs")
    parser.add_argument(
        "--side-by-side", action="store_true", help="run all cases at once, taking turns on the GPU"
    )
    parser.add_argument("cases", nargs="*", default=["llama", "bert", "resnet50", "eager-llama"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        WORK, KEEP = Path(temporary), Path(args.keep or temporary)
        sys.exit(main(args.cases, args.side_by_side))
