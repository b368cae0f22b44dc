"""Records unchanged programs on whatever device is here. `scripts/test -m slow` runs all of them."""

import re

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
    assert [row for row in view(run, "timings") if row["status"] != "ok"] == []
    assert {row["provider"] for row in view(run, "steps")} >= {"eager", "inductor"}


def test_what_is_not_captured_is_listed_with_its_share(tmp_path):
    options = ["--regions", "fx", "--providers", "eager"]
    run = record(tmp_path, *options, PROGRAMS, "untraceable", "--infer", whole_step=True)
    (problem,) = view(run, "problems", kind="not captured")
    assert "aten.sort.default" in problem["message"]
    assert 0 < int(re.match(r"(\d+)% of the step", problem["message"])[1]) <= 100
