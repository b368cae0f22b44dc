"""The regression gate, decided from stored samples: two recordings of small_train.py on one CPU."""

import json

import pytest
from support import CPU_ONLY, ROOT, SAMPLE, SMALL_TRAIN, cli, edited, record, view

FIRST, SECOND = (ROOT / f"tests/data/runs/small_{name}.fusescope" for name in ("first", "second"))


def diff(base, new, **wanted):
    rows = json.loads(cli("diff", base, new, "--format", "json").stdout)
    return [row for row in rows if wanted.items() <= row.items()]


def test_two_recordings_of_one_script_pass_the_gate():
    cli("diff", FIRST, SECOND, "--fail-above", 10)
    cli("diff", SECOND, FIRST, "--fail-above", 10)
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


def test_renaming_modules_changes_no_region_id(small, tmp_path):
    renamed = record(tmp_path, SMALL_TRAIN, "another_name", **CPU_ONLY)
    assert {row["region"] for row in view(renamed)} == {row["region"] for row in view(small)}


def test_two_traces_are_compared_by_kernel_name(tmp_path):
    def write(name, durations_us):
        events = [
            {"ph": "X", "cat": "kernel", "name": kernel, "ts": 1000 * index, "dur": us, "args": {"device": 0}}
            for kernel, us in durations_us.items()
            for index in range(20)
        ]
        (tmp_path / name).write_text(json.dumps({"traceEvents": events}))
        return tmp_path / name

    rows = diff(
        write("a.json", {"gemm": 50, "norm": 10, "old": 5}), write("b.json", {"gemm": 50, "norm": 30})
    )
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
    doubled = "UPDATE samples SET duration_ns = 2 * duration_ns"
    cli("diff", SAMPLE, edited(SAMPLE, tmp_path, doubled), "--fail-above", 10, status=1)
    shared = edited(SAMPLE, tmp_path, doubled, "UPDATE measurements SET gpu_wait_share = 0.5")
    cli("diff", SAMPLE, shared, "--fail-above", 10)
    assert {row["verdict"] for row in diff(SAMPLE, shared, kind="region")} == {"undecided"}
