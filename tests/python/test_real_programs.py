"""Records unchanged programs on whatever device is here. `scripts/test -m slow` runs all of them."""

import contextlib
import sqlite3

import pytest
import torch
from support import ROOT, record, view

PROGRAMS = ROOT / "tests/workloads/real_programs.py"
MODELS = ["resnet", "vit", "bert", "t5", "batch_sizes", "autograd_function", "triton_kernel", "data_loader"]
CASES = [
    *(f"{name}{mode}" for name in MODELS for mode in ("", " --infer")),
    *("generate", "scaler", "checkpointing"),
    *(f"{name} --compile" for name in ("generate", "scaler", "checkpointing", "batch_sizes")),
]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_region_and_the_step_are_measured(tmp_path, case):
    variables = {} if torch.cuda.is_available() else {"TRITON_INTERPRET": "1"}
    run = record(tmp_path, PROGRAMS, *case.split(), whole_step=True, **variables)
    is_training = "--infer" not in case and "generate" not in case
    assert {row["direction"] for row in view(run) if row["calls"]} == {"forward", *["backward"] * is_training}
    failed = [(row["provider"], row["status"]) for row in view(run, "timings") if row["status"] != "ok"]
    if failed and case == "resnet" and torch.cuda.is_available():
        # docs/measurements.md has this miscompilation, which only one of the autotuner's choices has.
        assert {(name, status.partition(":")[0]) for name, status in failed} == {("inductor", "wrong values")}
        pytest.xfail("Inductor miscompiles the backward of a batch norm")
    assert failed == []
    if "generate" in case and any("CppCompileError" in row["message"] for row in view(run, "problems")):
        pytest.xfail("torch 2.11's Inductor writes invalid C++ for this model, without fusescope too")
    assert [row for row in view(run, "problems", kind="whole step") if "has no time" in row["message"]] == []
    assert {row["provider"] for row in view(run, "steps")} >= {"eager", "inductor"}


@pytest.mark.slow
def test_what_is_not_captured_is_listed_with_its_share(tmp_path):
    run = record(tmp_path, "--providers", "eager", PROGRAMS, "untraceable", whole_step=True)
    (problem,) = view(run, "problems", kind="not captured")
    with contextlib.closing(sqlite3.connect(run)) as database:
        ns = dict(database.execute("SELECT op, total_ns FROM kernel_totals WHERE owner = 'captured ops'"))
    inside_ns = ns.pop("graphs")
    assert {"aten::sort", "aten::scatter_"} <= set(ns), "the sort and its gradient are outside"
    assert not {"aten::sin", "aten::cos"} & set(ns)
    percent = 100 * sum(ns.values()) / (sum(ns.values()) + inside_ns)
    assert problem["message"].startswith(f"{percent:.0f}% of the step")
    assert ", ".join(sorted(ns, key=ns.get, reverse=True)[:3]) in problem["message"]
