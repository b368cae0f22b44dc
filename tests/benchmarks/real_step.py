"""`fusescope trace` beside the plain script: the step's time, what is attributed, and the time to an answer.

    python tests/benchmarks/real_step.py [--keep FOLDER]

It needs transformers, timm and a GPU to itself. It exits with 1 if it misses a target.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from step_peer import plain, traced

HEALTHY = "slow_train.py none"
WORKLOADS = [HEALTHY, f"{HEALTHY} --compile", "stock_train.py llama --compile", "stock_train.py bert"]


def share(ops, is_counted, among=lambda op: True):
    times_us = [(op["device_us"], is_counted(op)) for op in ops if among(op)]
    return sum(us for us, counts in times_us if counts) / sum(us for us, _ in times_us)


def of_model(op):
    return op["phase"] in ("forward", "backward")


def measure(workload, folder):
    peer = plain(workload, last=59 if "slow_train" in workload else 29)
    views = traced(workload, folder)
    step_us, ops = views["phases"][0]["step_us"], views["ops"]
    error = step_us / peer["step_us"] - 1
    idle = sum(phase["idle_us"] for phase in views["phases"]) / step_us
    with_op = share(ops, lambda op: op["op"] and op["phase"] != "other")
    with_module = share(ops, lambda op: op["module"], of_model)
    in_modules = share(ops, lambda op: op["module"] and not op["module"].endswith("()"), of_model)
    extra_s = views["wall_s"] - peer["steady_s"]
    print(workload)
    print(f"  step {step_us / 1e3:.2f} ms, plain {peer['step_us'] / 1e3:.2f} ms: {error:+.1%} (target 5%)")
    print(f"  traced step {views['phases'][0]['traced_step_us'] / 1e3:.2f} ms; idle {idle:.1%}")
    print(f"  with op and phase {with_op:.1%} (target 98%)")
    print(f"  with a module {with_module:.1%} (target 90%); {in_modules:.1%} without plain functions")
    print(
        f"  trace {views['wall_s']:.1f} s, steady at {peer['steady_s']:.1f} s: {extra_s:+.1f} s (target 10)"
    )
    is_met = abs(error) <= 0.05 and with_op >= 0.98 and with_module >= 0.9 and extra_s <= 10
    if workload == HEALTHY:
        profiled = plain(workload, last=14, profile=True)
        print(f"  idle under torch.profiler {1 - profiled['busy_us'] / profiled['step_us']:.1%}")
        is_met &= idle < 0.1
    sys.stdout.flush()
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", help="a folder for the runs")
    parser.add_argument("--cached", action="store_true", help="the compiler's cache is filled already")
    args = parser.parse_args()
    with ThreadPoolExecutor() as pool:  # Both sides then find their graphs in the cache.
        compiled = [own for own in WORKLOADS if "--compile" in own and not args.cached]
        for job in [pool.submit(run, workload) for workload in compiled for run in (plain, traced)]:
            job.result()
    return int(not all([measure(workload, args.keep) for workload in WORKLOADS]))  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
