"""nvFuser's segments and host time, on the built-in example."""

import runpy
from collections import Counter

import pytest
import torch
from support import ROOT, cli, view

import fusescope


def test_the_example_has_twelve_segments_and_three_host_modes(nvfuser, tmp_path):
    cli("host", "--example", "--providers", "nvfuser", cwd=tmp_path)
    run = tmp_path / "many_segments.fusescope"
    segments = view(run, "segments", provider="nvfuser")
    assert Counter(row["scheduler"] for row in segments) == {"pointwise": 7, "expr_eval": 5}
    assert [row["kernels"] for row in segments] == [1] * 12
    assert len(view(run, "edges", provider="nvfuser")) == 16
    assert view(run, "timings", provider="nvfuser")[0]["checked"]
    totals = {
        row["mode"]: (row["status"], row["count"], row["note"]) for row in view(run, "host", scope="total")
    }
    assert totals["compile"] == ("ok", 1, None)
    assert totals["steady"][0] == "ok"
    assert totals["dynamic"] == ("ok", 3, None)
    assert {row["pass"] for row in view(run, "host", mode="compile")} >= {
        "segment search",
        "lowering",
        "NVRTC",
    }


def test_a_benchmark_fails_on_another_segment_count(nvfuser):
    example = runpy.run_path(str(ROOT / "resources/examples/many_segments.py"))
    inputs = [torch.randn(5, 5, device="cuda") for _ in range(2)]
    with pytest.raises(AssertionError, match="12 segments, not 11"):
        fusescope.benchmark_host(example["define"], inputs, reference=example["reference"], segments=11)
