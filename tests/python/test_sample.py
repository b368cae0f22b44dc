"""The run that ships with fusescope, recorded on a GPU and read here without one."""

import json
import subprocess
import sys

import pytest
from support import SAMPLE, assert_all_measured, cli, is_rotary, view

import fusescope
from fusescope import native


def test_it_is_small_whole_and_led_by_rotary_embeddings():
    assert SAMPLE.stat().st_size < 5_000_000
    assert_all_measured(SAMPLE, ["nvfuser", "inductor", "eager"])
    assert [(is_rotary(row), row["verdict"]) for row in view(SAMPLE)[:3]] == [(True, "slower")] * 3


def test_it_holds_a_real_step_its_findings_and_the_trials_of_a_plan():
    assert [(row["kind"], row["switch"]) for row in view(SAMPLE, "findings")] == [
        ("fusion", "compile"),
        ("sync", None),
    ]
    assert [row["switch"] for row in view(SAMPLE, "switches", outcome="kept")] == ["compile", "constant mask"]
    assert view(SAMPLE, "job")
    assert view(SAMPLE, "allocations")
    assert {row["severity"] for row in view(SAMPLE, "problems")} == {"info"}


def test_each_result_says_which_program_its_compiler_got():
    programs = {row["provider"]: row["program"] for row in view(SAMPLE, "timings")}
    assert "nvFuser definition" in programs["nvfuser"]
    assert "Thunder's decomposed ops" in programs["inductor"]
    assert "decomposed ops one by one" in cli("show", SAMPLE).stderr


def test_more_kernels_mean_more_bytes_for_the_same_region():
    region = view(SAMPLE)[0]
    kernels = view(SAMPLE, "kernels", region=region["region"], provider="nvfuser")
    assert len(kernels) > 1
    assert sum(row["count"] * row["bytes"] for row in kernels) > 1.5 * region["bytes"]


def test_the_installed_app_opens_it(tmp_path):
    cli("gui", "--sample", "--screenshot", tmp_path / "window.png")
    assert (tmp_path / "window.png").stat().st_size > 20_000


def test_python_reads_it_without_torch():
    code = "import sys, fusescope; fusescope.open(sys.argv[1]).view(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, SAMPLE], check=True)


@pytest.mark.parametrize("rank", range(3))
def test_both_programs_of_a_rotary_region_are_resized(rank):
    run = fusescope.open(SAMPLE)
    stored = json.loads(run.region(run.view()[rank]["region"])["definition"])
    resized = native.call("resize", definition=stored, size=1024, new_size=96)
    sources = native.call("programs", definition=resized)
    for source in (sources["aten"], sources["nvfuser"]):
        assert "96" in source
        assert "1024" not in source
        assert "8192" not in source


def test_the_rotary_loss_is_put_down_to_kernels_and_traffic_and_each_cut_has_a_cost():
    """Pitfall 26."""
    region = next(row for row in view(SAMPLE, direction="backward") if is_rotary(row))
    assert region["cause"].startswith("6 kernels against 1")
    assert "go through memory" in region["cause"]
    cuts = view(SAMPLE, "edges", region=region["region"], provider="nvfuser")
    assert len(cuts) >= 5
    assert all(row["bytes"] > 0 and row["cost_us"] > 0 for row in cuts)
    for row in view(SAMPLE, "causes"):
        parts = [row[f"{part}_us"] for part in ("host", "launch", "traffic", "kernel")]
        assert sum(parts) == pytest.approx(row["gap_us"])


def test_the_largest_gap_is_put_down_to_bank_conflicts():
    """Nsight Compute found that 87% of its passes over shared memory were conflicts."""
    assert "has bank conflicts in shared memory" in view(SAMPLE)[0]["cause"]
    named = [row["region"] for row in view(SAMPLE, "causes") if row["flaws"]]
    assert named == [view(SAMPLE)[0]["region"]]


def test_the_largest_difference_is_named_and_the_kinds_add_up():
    findings = {row["topic"]: row for row in view(SAMPLE, "summary")}
    largest = findings["largest difference"]["finding"]
    assert "between thunder and inductor is attention: 5.55 ms against 1.99 ms" in largest
    assert "memory-efficient under thunder (5.55 ms)" in cli("show", SAMPLE, "summary").stdout
    assert findings["recoverable"]["finding"].startswith("Against nvfuser")
    assert findings["recoverable"]["worth_us"] < 1000
    for provider in ("eager", "inductor", "thunder"):
        kinds = view(SAMPLE, "steps", provider=provider)
        assert sum(row["device_us"] for row in kinds) == pytest.approx(kinds[0]["step_us"], rel=0.02)


def test_it_holds_both_copy_sweeps_and_two_regions_under_both_compilers():
    points = view(SAMPLE, "sweeps")
    assert {row["status"] for row in points} == {"ok"}
    for name in ("copy float16", "copy int64"):
        assert sum(row["sweep"] == name for row in points) == 4 * 20
    assert len({(row["region"], row["series"]) for row in points if row["region"]}) == 4
