"""The regression gate, decided from stored samples: two recordings of small_train.py on one CPU."""

import json

import pytest
from support import ROOT, SAMPLE, cli, edited, view

FIRST, SECOND = (ROOT / f"tests/data/runs/small_{name}.fusescope" for name in ("first", "second"))


def diff(base, new, **wanted):
    rows = json.loads(cli("diff", base, new, "--format", "json").stdout)
    return [row for row in rows if wanted.items() <= row.items()]


def test_two_recordings_of_one_script_pass_only_a_gate_that_is_wider_than_their_noise():
    for runs in ((FIRST, SECOND), (SECOND, FIRST)):
        assert "scatter too much" in cli("diff", *runs, "--fail-above", 10, status=4).stderr
        cli("diff", *runs, "--fail-above", 100)
    rows = diff(FIRST, SECOND, kind="region")
    assert len(rows) == 2 * len(view(FIRST))
    assert all(row["ratio_low"] < 1 < row["ratio_high"] for row in rows)


def test_a_planted_slowdown_fails_it(tmp_path):
    region = view(SECOND)[0]["region"]
    series = "SELECT series.id FROM series JOIN measurements ON measurement = measurements.id"
    slow = edited(
        SECOND,
        tmp_path,
        "UPDATE samples SET duration_ns = 2 * duration_ns "
        f"WHERE series IN ({series} WHERE provider = 'inductor' AND region = '{region}')",
    )
    assert "1 firm regression" in cli("diff", FIRST, slow, "--fail-above", 10, status=1).stderr
    (row,) = diff(FIRST, slow, region=region, provider="inductor")
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(2, rel=0.2))
    cli("diff", FIRST, slow, "--fail-above", 300)
    cli("diff", slow, FIRST, "--fail-above", 10)
    cli("report", slow, "--baseline", FIRST, "-o", tmp_path / "report.html")
    assert 'id="diff"' in (tmp_path / "report.html").read_text()


def test_a_new_failure_fails_it_and_the_environment_is_compared(tmp_path):
    broken = edited(
        SECOND,
        tmp_path,
        "UPDATE measurements SET status = 'crashed' WHERE provider = 'inductor'",
        "UPDATE facts SET value = '9.9' WHERE name = 'torch'",
    )
    cli("diff", FIRST, broken, "--fail-above", 10, status=1)
    assert diff(FIRST, broken, kind="environment", item="torch")[0]["changes"].endswith("to 9.9")


def test_two_traces_are_compared_by_kernel_name(tmp_path):
    def write(name, durations_us):
        events = [
            {"ph": "X", "cat": "kernel", "name": kernel, "ts": 1000 * index, "dur": us, "args": {"device": 0}}
            for kernel, us in durations_us.items()
            for index in range(20)
        ]
        (tmp_path / name).write_text(json.dumps({"traceEvents": events}))
        return tmp_path / name

    base = write("a.json", {"gemm": 50, "norm": 10, "old": 5})
    rows = diff(base, write("b.json", {"gemm": 50, "norm": 30}), kind="kernel")
    assert {row["item"]: row["verdict"] for row in rows} == {
        "gemm": "same",
        "norm": "slower",
        "old": "removed",
    }


@pytest.mark.parametrize("family", ["family", "family || 'x'"], ids=["by family", "by source line"])
def test_a_region_whose_id_changed_is_still_matched(tmp_path, family):
    region = view(SECOND, source="small_train.py:18", direction="forward")[0]["region"]
    upgraded = edited(
        SECOND,
        tmp_path,
        f"UPDATE regions SET id = 'new', family = {family} WHERE id = '{region}'",
        f"UPDATE measurements SET region = 'new' WHERE region = '{region}'",
        f"UPDATE graphs SET region = 'new' WHERE region = '{region}'",
    )
    rows = diff(FIRST, upgraded, region="new")
    assert len(rows) == 2
    assert all(row["base_us"] > 0 and row["new_us"] > 0 for row in rows)
    assert diff(FIRST, upgraded, verdict="removed") == []


def test_times_from_a_shared_gpu_do_not_fail_the_gate(tmp_path):
    """One region of the sample was timed so already, which must not hide the loss of the others."""
    doubled = "UPDATE samples SET duration_ns = 2 * duration_ns"
    cli("diff", SAMPLE, edited(SAMPLE, tmp_path, doubled), "--fail-above", 10, status=1)
    shared = edited(SAMPLE, tmp_path, doubled, "UPDATE measurements SET gpu_wait_share = 0.5")
    cli("diff", SAMPLE, shared, "--fail-above", 10)
    assert {row["verdict"] for row in diff(SAMPLE, shared, kind="region")} == {"undecided"}


def trace(path, kernels_us, steps=4, mark_us=None):
    """Each step launches the kernels, which are pairs of a name and a duration, one after another."""
    events, now_us = [], 1000
    for step in range(steps):
        start_us = now_us
        for name, us in kernels_us:
            events.append({"cat": "kernel", "name": name, "ts": now_us, "dur": us, "args": {"device": 0}})
            now_us += us
        if mark_us:
            events.append(
                {"cat": "user_annotation", "name": f"ProfilerStep#{step}", "ts": start_us, "dur": mark_us}
            )
            now_us = max(now_us, start_us + mark_us)
    path.write_text(json.dumps({"traceEvents": [event | {"ph": "X"} for event in events]}))
    return path


def gate(base, new, status):
    return cli("diff", base, new, "--fail-above", 10, status=status)


def test_slower_matmuls_under_other_names_fail_the_gate(tmp_path):
    base = trace(tmp_path / "a.json", [("nvjet_tst", 300), ("norm", 100)], mark_us=50)
    new = trace(tmp_path / "b.json", [("sgemm_simt", 900), ("norm", 100)], mark_us=50)
    assert gate(base, new, 1).stdout.splitlines()[0] == (
        "The device time per step went from 400.0 us to 1.00 ms: +150.0%, firmly slower. "
        "What grew most is matmul, by 600.0 us."
    )
    assert diff(base, new, kind="kind", item="matmul")[0]["ratio"] == pytest.approx(3)
    assert diff(base, new, item="sgemm_simt")[0]["change_us"] == pytest.approx(900)


def test_a_faster_trace_passes_although_one_kernel_is_slower(tmp_path):
    base = trace(tmp_path / "a.json", [("sgemm_simt", 1190), ("norm", 10)], mark_us=2000)
    new = trace(tmp_path / "b.json", [("nvjet_tst", 380), ("norm", 20)], mark_us=3000)
    assert "firmly faster" in gate(base, new, 0).stdout.splitlines()[0]
    assert diff(base, new, item="norm")[0]["verdict"] == "slower"


def test_traces_are_compared_per_step_with_launches_and_waiting(tmp_path):
    base = trace(tmp_path / "a.json", [("gemm", 100)], mark_us=1000)
    longer = trace(tmp_path / "b.json", [("gemm", 100)], steps=12, mark_us=1000)
    gate(base, longer, 0)
    assert {row["verdict"] for row in diff(base, longer)} == {"same"}
    more = trace(tmp_path / "c.json", [("gemm", 90)] * 8, mark_us=1000)
    gate(base, more, 1)
    assert diff(base, more, kind="kernel")[0]["change_us"] == pytest.approx(620)
    assert "profiled step" in gate(base, trace(tmp_path / "d.json", [("gemm", 100)], mark_us=3000), 1).stderr


def test_a_trace_that_lost_times_is_no_gain(tmp_path):
    base = trace(tmp_path / "a.json", [("gemm", 100), ("norm", 10)], steps=40)
    assert "lost" in gate(base, trace(tmp_path / "b.json", [("other", 0), ("norm", 10)], steps=40), 1).stderr
    (tmp_path / "cut.json").write_text(base.read_text()[:3000])
    assert "damaged" in gate(base, tmp_path / "cut.json", 1).stdout


@pytest.mark.parametrize(
    ("run", "loss"),
    [
        (FIRST, ["DELETE FROM samples"]),
        (FIRST, ["UPDATE samples SET rejected = 'throttled'"]),
        (FIRST, ["DELETE FROM measurements WHERE provider = 'inductor'"]),
        (FIRST, ["UPDATE measurements SET status = 'skipped: no memory' WHERE provider = 'inductor'"]),
        (FIRST, ["DELETE FROM measurements", "DELETE FROM regions"]),
        (SAMPLE, ["DELETE FROM kernel_totals", "DELETE FROM kernel_profiles"]),
        (SAMPLE, ["UPDATE kernel_profiles SET steps_ns = '[]'"]),
        (
            SAMPLE,
            ["UPDATE kernel_profiles SET steps_ns = '[]', status = 'crashed' WHERE provider = 'thunder'"],
        ),
    ],
    ids=["samples", "valid samples", "provider", "skipped", "regions", "step", "step samples", "failed step"],
)
def test_lost_timings_fail_the_gate(tmp_path, run, loss):
    lacking = edited(run, tmp_path, *loss)
    assert "are lost" in gate(run, lacking, 1).stderr
    cli("diff", run, lacking)


def test_a_gate_with_nothing_to_compare_fails(tmp_path):
    assert "cannot pass" in gate(edited(FIRST, tmp_path, "DELETE FROM samples"), FIRST, 4).stderr


def test_more_calls_are_a_slowdown_even_if_each_is_quicker(tmp_path):
    region = view(FIRST)[0]["region"]
    more = edited(
        FIRST,
        tmp_path,
        f"UPDATE regions SET calls = 8 WHERE id = '{region}'",
        "UPDATE samples SET duration_ns = 0.9 * duration_ns",
    )
    (row,) = diff(FIRST, more, region=region, provider="eager")
    assert row["change_us"] == pytest.approx(6.2 * row["base_us"])
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(7.2))
    gate(FIRST, more, 1)
    gate(more, FIRST, 0)


def test_slower_regions_that_match_nothing_fail_by_their_sum(tmp_path):
    other = edited(
        FIRST,
        tmp_path,
        "UPDATE regions SET id = 'x' || id, family = 'x' || family, source = '[]'",
        "UPDATE measurements SET region = 'x' || region",
        "UPDATE samples SET duration_ns = 3 * duration_ns",
    )
    assert "the sum of the regions" in gate(FIRST, other, 1).stderr


def test_the_whole_step_leads_and_decides(tmp_path):
    series = "SELECT series.id FROM series JOIN measurements ON measurement = measurements.id"
    one_region = f"WHERE provider = 'inductor' AND region = '{view(SAMPLE)[0]['region']}'"
    slow_part = edited(
        SAMPLE,
        tmp_path,
        f"UPDATE samples SET duration_ns = 2 * duration_ns WHERE series IN ({series} {one_region})",
    )
    assert len(diff(SAMPLE, slow_part, kind="region", verdict="slower")) == 1
    assert gate(SAMPLE, slow_part, 0).stdout.startswith("The whole step under")
    scaled = "(SELECT json_group_array(1.5 * value) FROM json_each(steps_ns))"
    slow = edited(
        SAMPLE, tmp_path, f"UPDATE kernel_profiles SET steps_ns = {scaled} WHERE provider = 'inductor'"
    )
    assert gate(SAMPLE, slow, 1).stdout.startswith(
        "The whole step under inductor went from 17.3 ms to 26.0 ms"
    )
