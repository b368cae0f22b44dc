"""What `fusescope apply` costs a script that compiles itself, under a plan that changes nothing.

    python tests/benchmarks/apply_cost.py [--steps N] [MODEL]

It needs transformers and a GPU to itself. It exits with 1 if the cost is above 1%.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "workloads" / "stock_train.py"
MOST_COST = 0.01


def step_ms(command):
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(re.search(r"median step ([\d.]+) ms", output)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="llama")
    parser.add_argument("--steps", default="300")
    args = parser.parse_args()
    plain = [sys.executable, str(SCRIPT), args.model, "--compile", "--steps", args.steps]
    times_ms = {"plain": [], "apply": []}
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder) / "plan.json"
        plan.write_text(json.dumps({"format": 1, "incumbent": "inductor"}))
        commands = {"plain": plain, "apply": [sys.executable, "-m", "fusescope", "apply", plan, "--", *plain]}
        step_ms(
            [*plain[:-1], "3"]
        )  # Fills the compiler's cache, so that all that follow run the same kernels.
        for order in (["plain", "apply"], ["apply", "plain"]):
            for name in order:
                times_ms[name].append(step_ms(commands[name]))
            print(", then ".join(f"{name} {times_ms[name][-1]:.2f} ms" for name in order), flush=True)
    cost = statistics.mean(times_ms["apply"]) / statistics.mean(times_ms["plain"]) - 1
    noise = max(times_ms["plain"]) / min(times_ms["plain"]) - 1
    print(f"apply costs {cost:+.2%}. The two plain runs differ by {noise:.2%}.")
    return int(cost > MOST_COST)


if __name__ == "__main__":
    sys.exit(main())
