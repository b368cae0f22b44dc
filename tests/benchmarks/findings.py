"""Whether findings name a planted cause first, and price it as the plain script pays for it.

    python tests/benchmarks/findings.py [--keep FOLDER] [FAULT|MODEL...]

It needs transformers, timm and a GPU to itself. It exits with 1 if it misses a target.
"""

import argparse
import contextlib
import functools
import os
import sys
import tempfile
from unittest import mock

from step_peer import plain, traced

FAULTS = "input sync optimizer precision alignment attention transfer allocator"
FAULTS += " host-code launch graph-break recompile"
MODELS = {"llama": "optimizer", "bert": "launch", "resnet50": "layout"}
# The first and last step to time, where the usual ones would take too long
SPANS = {"recompile": (1, 3), "host-code": (4, 14), "precision": (6, 26)}


@functools.cache
def plain_us(fault, options):
    return plain(f"slow_train.py {fault}{options}", *SPANS.get(fault, (10, 59)))["step_us"]


@contextlib.contextmanager
def cold_cache(fault):
    """Or one side would find what the other has compiled."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        variables = (
            {"TORCHINDUCTOR_CACHE_DIR": folder, "TRITON_CACHE_DIR": folder} if fault == "recompile" else {}
        )
        with mock.patch.dict(os.environ, variables):
            yield


def findings_of(workload, folder):
    findings = traced(workload, folder)["findings"]
    return findings, ", ".join(f"{row['kind']} {(row['worth_us'] or 0) / 1e3:.2f} ms" for row in findings)


def try_fault(fault, folder):
    """Whether it is named first, and whether its price is right; None for `launch`, which has no cost."""
    options = " --compile" * (fault in ("graph-break", "recompile"))
    with cold_cache(fault):
        step_us = None if fault == "launch" else plain_us(fault, options)
    with cold_cache(fault):
        findings, text = findings_of(f"slow_train.py {fault}{options}", folder)
    cost_us = step_us and step_us - plain_us("none", options)
    first = next((row for row in findings if row["kind"] != "fusion"), {"kind": None})
    price_us = (
        next((row["worth_us"] for row in findings if row["kind"] == fault.replace("-", " ")), None) or 0
    )
    cost = f"costs {cost_us / 1e3:.2f} ms, priced {price_us / cost_us - 1:+.0%}" if cost_us else "has no cost"
    print(f"{fault}: {cost}. Found: {text}", flush=True)
    return first["kind"] == fault.replace("-", " "), cost_us and abs(price_us / cost_us - 1) <= 0.3


def try_model(model, folder):
    findings, text = findings_of(f"stock_train.py {model} --compile", folder)
    print(f"{model} (target {MODELS[model]}): {text}", flush=True)
    return MODELS[model] in [row["kind"] for row in findings][: None if model == "resnet50" else 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", help="a folder for the runs")
    parser.add_argument("cases", nargs="*", default=["none", *FAULTS.split(), *MODELS])
    args = parser.parse_args()
    is_met = True
    if "none" in args.cases:
        findings, text = findings_of("slow_train.py none", args.keep)
        print(f"none (target: only fusion above 5%): {text}", flush=True)
        is_met = all(row["kind"] == "fusion" or row["percent"] <= 5 for row in findings)
    results = [try_fault(case, args.keep) for case in args.cases if case in FAULTS.split()]
    named, priced = [own[0] for own in results], [own[1] for own in results if own[1] is not None]
    print(f"Named first: {sum(named)} of {len(named)} (target: all but 1).")
    print(f"Priced within 30%: {sum(priced)} of {len(priced)} (target: all but 2).")
    models = [try_model(case, args.keep) for case in args.cases if case in MODELS]
    return int(not (is_met and all(models) and named.count(False) <= 1 and priced.count(False) <= 2))


if __name__ == "__main__":
    sys.exit(main())
