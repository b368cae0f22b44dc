"""A repro and a plan for the sample's Llama. The times that they print are for docs/measurements.md."""

import pytest
from support import HF_TRAIN, SAMPLE, cli, view


def test_the_worst_regions_repro_launches_the_same_kernels(nvfuser, tmp_path):
    text = cli("repro", SAMPLE, view(SAMPLE)[0]["region"], "-o", tmp_path).stdout
    print(text)
    assert "in a fresh process" in text
    assert "other kernels" not in text
    assert "fails" not in text


def test_the_plan_gives_the_same_gradients(nvfuser, tmp_path):
    pytest.importorskip("transformers")
    cli("plan", SAMPLE, "-o", tmp_path / "plan.json")
    done = cli("apply", tmp_path / "plan.json", "--verify", HF_TRAIN, "llama")
    print(done.stdout)
    assert "agree with eager's" in done.stdout
    assert "does not know" not in done.stderr
