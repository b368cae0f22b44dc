"""What `trace` says of memory beside torch's own figures, and the plans that `tune` makes fit.

    python tests/benchmarks/memory.py [parts] [post-mortem] [fit] [--keep FOLDER]

It needs transformers, timm and a GPU of 80 GB to itself. It exits with 1 if it misses a target.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fusescope import installation

HERE = Path(__file__).absolute().parent
WORKLOADS = HERE.parent / "workloads"
FUSESCOPE = installation.COMMAND
# torch's peaks for `too_large.py REMEDIES --limit-gb 200` on an H100
NEED_GB = 52.1
BY_HAND_MS = 132.0  # Under `compile`
PEAKS_GB = {
    "Compiling": 25.6,
    "A loss in chunks": 30.6,
    "Recomputing all 12 layers": 35.9,
    "Accumulating the batch in 2 parts": 34.0,
    "A loss in chunks with recomputing all 12 layers": 14.4,
}


class Traced:
    def __init__(self, folder, name, workload, *options, mode="keep"):
        self.name, self.folder = name, folder / name
        self.folder.mkdir(exist_ok=True)
        self.run = self.folder / "run.fusescope"
        script, *arguments = workload.split()
        writes = [] if "--keep-going" in options else ["--keep-writes", self.folder]
        probe = [HERE / "memory_probe.py", self.folder, mode, WORKLOADS / script, *arguments]
        command = [FUSESCOPE, "trace", "--force", "-o", self.run, *options, *writes, *probe]
        done = subprocess.run(command, capture_output=True, text=True)
        self.ended_s, self.status = time.time(), done.returncode
        (self.folder / "output.txt").write_text(done.stdout + done.stderr)
        if not self.run.exists():
            print(f"{name} left no run:\n{done.stderr[-2000:]}")

    def view(self, name):
        command = [FUSESCOPE, "show", self.run, name, "--format", "json"]
        return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    def print_problems(self):
        for problem in self.view("problems"):
            if problem["kind"] in ("memory", "rehearsal", "real step"):
                print(f"  problem: {problem['message']}")


def adds_up(traced):
    rows, peak_bytes = traced.view("allocations"), traced.view("memory")[0]["peak_bytes"]
    all_bytes = sum(row["bytes"] for row in rows)
    error = all_bytes / peak_bytes - 1
    named = sum(row["bytes"] for row in rows if row["module"] or row["source"]) / all_bytes
    print(f"{traced.name}: torch's peak {peak_bytes / 1e9:.3f} GB, the parts {error:+.2%} (target 1%)")
    print(f"  with a module or line {named:.1%} (target 95%); {traced.view('headroom')[0]}")
    traced.print_problems()
    return abs(error) <= 0.01 and named >= 0.95


def saves_as_measured(traced):
    predicted, is_met = {row["remedy"]: row for row in traced.view("savings")}, True
    for remedy, peak_gb in PEAKS_GB.items():
        row = predicted.get(remedy, {"bytes": 0, "cost_us": None, "cost_percent": None})
        error = row["bytes"] / 1e9 / (NEED_GB - peak_gb) - 1
        cost = f"cost {row['cost_us']} us, {row['cost_percent']}%"
        print(f"  {remedy} saves {row['bytes'] / 1e9:.1f} GB: {error:+.0%} (target 20%); {cost}")
        is_met &= abs(error) <= 0.2
    return is_met


def costs_little(folder):
    workload = "stock_train.py llama --steps 1000"
    off, on = (Traced(folder, f"memory-{mode}", workload, "--for", "1", mode=mode) for mode in ("off", "on"))
    off_s, on_s = (own.ended_s - float((own.folder / "first_step").read_text()) for own in (off, on))
    off_us, on_us = (own.view("phases")[0]["step_us"] for own in (off, on))
    print(f"From its first step on, trace takes {on_s:.1f} s, and {off_s:.1f} s without memory (target +3 s)")
    print(f"  Its step is {on_us / 1e3:.2f} ms, and {off_us / 1e3:.2f} ms without (target +1%)")
    return on_s - off_s <= 3 and on_us <= 1.01 * off_us


def explains_failure(traced):
    first = traced.view("findings")[0]
    print(f"{traced.name}: exit status {traced.status}\n  {first['finding']}")
    traced.print_problems()
    return traced.status != 0 and first["kind"] == "out of memory" and not traced.view("phases")


def predicts_need(traced):
    need, top = traced.view("headroom")[0], traced.view("allocations")[0]
    error = need["peak_bytes"] / 1e9 / NEED_GB - 1
    print(f"  The step needs {need['peak_bytes'] / 1e9:.1f} GB: {error:+.1%} (target 10%). First: {top}")
    names_logits = "GB: the logits and the loss" in traced.view("findings")[0]["finding"]
    return saves_as_measured(traced) and abs(error) <= 0.1 and names_logits


def names_leak(traced):
    leaks = [row for row in traced.view("findings") if row["kind"] == "leak"]
    print(f"{traced.name}: {[row['finding'] for row in leaks]}")
    traced.print_problems()
    return len(leaks) == 1 and "`scores`" in leaks[0]["finding"]


def checked(check, *arguments):
    """One fault must not hide the other figures."""
    try:
        return check(*arguments)
    except Exception:
        traceback.print_exc(file=sys.stdout)
        return False
    finally:
        sys.stdout.flush()


def parts(folder, pool):
    workloads = {
        "llama": "stock_train.py llama --steps 1000",
        "resnet50": "stock_train.py resnet50 --steps 1000",
        "too_large": "too_large.py --limit-gb 200 --steps 1000",
    }
    jobs = [pool.submit(Traced, folder, *own, "--for", "1") for own in workloads.items()]
    small = pool.submit(Traced, folder, "small", "small_memory.py --steps 100000", "--for", "0.2")
    met = [checked(adds_up, job.result()) for job in jobs]
    small.result()
    return [*met, checked(saves_as_measured, jobs[-1].result())]


def post_mortem(folder, pool):
    snapshot = [WORKLOADS / "small_memory.py", "--steps", "2", "--snapshot", folder / "snapshot.pickle"]
    pool.submit(subprocess.run, [sys.executable, *snapshot])
    failed = pool.submit(Traced, folder, "failure", "too_large.py")
    going = pool.submit(Traced, folder, "failure-keep-going", "too_large.py --limit-gb 18", "--keep-going")
    leak = pool.submit(Traced, folder, "leak", "small_memory.py --leak --steps 1000")
    met = [checked(explains_failure, failed.result()), checked(predicts_need, failed.result())]
    return [*met, checked(explains_failure, going.result()), checked(names_leak, leak.result())]


def step_ms_of(*command):
    done = subprocess.run([*map(str, command), "--steps", "20"], capture_output=True, text=True)
    last_line = (done.stderr if done.returncode else done.stdout).splitlines()[-1]
    print(f"  {' '.join(map(str, command[1:]))}: {last_line}")
    return float(done.stdout.rpartition("median step")[2].split()[0])


def fits(folder, limit_gb, by_hand, allowed_ratio, budget_s):
    script, plan = [WORKLOADS / "too_large.py", "--limit-gb", str(limit_gb)], folder / f"fit-{limit_gb}.json"
    began_s = time.time()
    options = ["--budget", budget_s] if budget_s else []
    done = subprocess.run(
        [FUSESCOPE, "tune", "--force", "-o", plan, *options, *script], capture_output=True, text=True
    )
    plan.with_suffix(".txt").write_text(done.stderr + done.stdout)
    print(f"tune at {limit_gb} GB: status {done.returncode} after {time.time() - began_s:.0f} s")
    print(
        done.stderr[-1500:]
        if done.returncode
        else done.stdout[done.stdout.find("The script's step") :][:1000]
    )
    ratio = step_ms_of(FUSESCOPE, "apply", plan, *script) / (
        by_hand if isinstance(by_hand, float) else step_ms_of(sys.executable, *script, *by_hand)
    )
    print(f"  The plan takes {ratio:.2f} times as long as the remedy by hand (target {allowed_ratio})")
    return ratio <= allowed_ratio


def fit(folder, args):
    """The first compiles both ways. With `--quoted`, its step by hand is the one measured earlier."""
    forms = {32: (BY_HAND_MS if args.quoted else ["compile"], 1.05), 18: (["checkpoint", "chunked-loss"], 1)}
    return [checked(fits, folder, limit, *forms[limit], args.budget) for limit in args.limits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["parts", "post-mortem"])
    parser.add_argument("--keep", help="a folder for the runs and the allocator's events")
    parser.add_argument("--budget", help="for each `tune`, in seconds")
    parser.add_argument(
        "--limits", type=int, nargs="+", choices=[32, 18], default=[32, 18], help="of `fit`, in GB"
    )
    parser.add_argument("--quoted", action="store_true", help="do not compile the script by hand")
    args = parser.parse_args()
    if unknown := set(args.parts) - {"parts", "post-mortem", "fit"}:
        parser.error(f"There is no part {unknown.pop()}.")
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(16) as pool:
        folder = Path(args.keep or temporary).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        met = parts(folder, pool) if "parts" in args.parts else []
        # These scripts die at once, and so leave the GPU to those that are timed.
        failures = pool.submit(post_mortem, folder, pool) if "post-mortem" in args.parts else None
        met += [checked(costs_little, folder)] if "parts" in args.parts else []
        met += failures.result() if failures else []
        met += fit(folder, args) if "fit" in args.parts else []
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
