"""A repro, a race and a plan for the sample's Llama. Their times are for docs/measurements.md."""

import pytest
from support import HF_TRAIN, ROOT, SAMPLE, cli, view


def test_the_worst_regions_repro_launches_the_same_kernels(nvfuser, tmp_path):
    text = cli("repro", SAMPLE, view(SAMPLE)[0]["region"], "-o", tmp_path).stdout
    print(text)
    assert "in a fresh process" in text
    assert "other kernels" not in text
    assert "fails" not in text


def test_a_triton_kernel_is_raced_against_a_norm(nvfuser, tmp_path):
    kernel = f"mine={ROOT}/tests/workloads/triton_rms_norm.py:region"
    print(cli("replay", SAMPLE, "2a1d", "-o", tmp_path / "run", "--provider", kernel).stdout)
    [timing] = view(tmp_path / "run", "timings", provider="mine", cache="cold")
    assert (timing["status"], timing["checked"], timing["kernels"]) == ("ok", True, 1)
    assert 50 < timing["peak_percent"] < 130
    assert view(tmp_path / "run")[0]["subject"] == "mine"


def test_the_plan_gives_the_same_gradients(nvfuser, tmp_path):
    pytest.importorskip("transformers")
    cli("plan", SAMPLE, "-o", tmp_path / "plan.json")
    done = cli("apply", tmp_path / "plan.json", "--verify", HF_TRAIN, "llama", "--steps", 100)
    print(done.stdout)
    assert "values agree" in done.stdout
    assert "does not know" not in done.stderr
