"""Tunes stock training scripts, and sets the result beside what an expert would do by hand.

    python tests/benchmarks/tune.py [--keep FOLDER] [llama|bert|resnet50|eager-llama...]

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
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "workloads" / "stock_train.py"
COMMAND = [sys.executable, "-m", "fusescope"]


def timed(cache, *command):
    """Its output and its seconds. `cache` is the compilers' folder."""
    began_s = time.time()
    variables = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TRITON_CACHE_DIR": f"{cache}/triton"}
    output = subprocess.check_output(list(map(str, command)), text=True, env=variables)
    return output, time.time() - began_s


def step_ms(output):
    return float(re.search(r"median step ([\d.]+) ms", output)[1])


def with_printed_code(plan, folder):
    rows = json.loads(
        subprocess.check_output(
            [*COMMAND, "show", plan.with_suffix(".fusescope"), "switches", "--format", "json"]
        )
    )
    code = "".join(row["code"] + "\n" for row in rows if row["code"])
    script = folder / "pasted.py"
    script.write_text(SCRIPT.read_text().replace("times = []\n", code + "times = []\n"))
    return script


def measure(case, folder, keep):
    model = case.removeprefix("eager-")
    arguments = [model, *["--compile"] * (model == case)]
    plan = Path(keep or folder) / f"{case}.plan.json"
    text, tune_s = timed(folder / "tune", *COMMAND, "tune", "--force", "-o", plan, SCRIPT, *arguments)
    print(f"{case}\n{text}", flush=True)
    tuned_ms = step_ms(timed(folder / "tune", *COMMAND, "apply", plan, SCRIPT, *arguments)[0])
    by_hand_ms = step_ms(timed(folder / "tune", sys.executable, SCRIPT, model, "--by-hand")[0])
    print(
        f"  tuned {tuned_ms:.2f} ms, by hand {by_hand_ms:.2f} ms: {tuned_ms / by_hand_ms - 1:+.1%} (target +5%)"
    )
    is_met = tuned_ms <= 1.05 * by_hand_ms
    if case == "llama":
        pasted_ms = step_ms(
            timed(folder / "tune", sys.executable, with_printed_code(plan, folder), *arguments)[0]
        )
        print(f"  printed code {pasted_ms:.2f} ms: {pasted_ms / tuned_ms - 1:+.1%} (target 3%)", flush=True)
        is_met &= abs(pasted_ms / tuned_ms - 1) <= 0.03
    if case in ("llama", "bert"):
        output, cold_s = timed(folder / "cold", sys.executable, SCRIPT, *arguments)
        print(f"  untuned {step_ms(output):.2f} ms")
        print(f"  tuning {tune_s:.0f} s, a cold run {cold_s:.0f} s: {tune_s / cold_s:.1f} times (target 5)")
        is_met &= tune_s <= 5 * cold_s
    sys.stdout.flush()
    return is_met, tuned_ms / by_hand_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", help="a folder for the plans and runs")
    parser.add_argument("cases", nargs="*", default=["llama", "bert", "resnet50", "eager-llama"])
    args = parser.parse_args()
    results = []
    for case in args.cases:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            results.append(measure(case, Path(folder), args.keep))
    best = min(ratio for _, ratio in results)
    print(f"At best {1 - best:.1%} faster than by hand (target 5%).")
    return int(not (all(is_met for is_met, _ in results) and best <= 0.95))


if __name__ == "__main__":
    sys.exit(main())
