"""Files that a release wrote. tests/data/released is never rewritten: a new release adds files to it."""

import gzip
import hashlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import time

import pytest
from support import COMMAND, CPU_ONLY, ROOT, SAMPLE, cli, edited, view, write_script

RELEASED = ROOT / "tests/data/released"
VIEWS_2 = json.loads(gzip.decompress((RELEASED / "views_format_2.json.gz").read_bytes()))
VIEWS = json.loads(gzip.decompress((RELEASED / "views_format_1.json.gz").read_bytes()))
DIGESTS = {
    "plan_format_1.json": "6122658373d4cef5",
    "plan_format_2_choices.json": "d4b6d797bc69c80f",
    "plan_format_2_switches.json": "b27fff135340f3bd",
    "run_format_1.fusescope.gz": "261d5f77a17a9581",
    "run_format_2_recorded.fusescope.gz": "1f1d5d8c32a155db",
    "run_format_2_tuned.fusescope.gz": "27a0711c89179641",
    "schema_format_1.sql": "5cb5f5819162e024",
    "schema_format_2.sql": "467fbec611d46732",
    "views_format_1.json.gz": "4bc83b3e734a503c",
    "views_format_2.json.gz": "4ef118e4114fc98b",
}
SMALL = ROOT / "tests/data/runs/small_first.fusescope"


@pytest.fixture
def old_run(tmp_path):
    path = tmp_path / "old.fusescope"
    path.write_bytes(gzip.decompress((RELEASED / "run_format_1.fusescope.gz").read_bytes()))
    return path


def query(run, statement):
    database = sqlite3.connect(run)
    try:
        return database.execute(statement).fetchall()
    finally:
        database.close()


def format_of(run):
    return query(run, "PRAGMA user_version")[0][0]


def schema_of(run):
    return "".join(f"{sql};\n" for (sql,) in query(run, "SELECT sql FROM sqlite_schema WHERE sql NOT NULL"))


def released_rows(run, name):
    """Without the fact that a migration adds."""
    return [row for row in view(run, name) if row.get("name") != "steps hold only"]


def assert_shows_what_was_released(run, name):
    rows = released_rows(run, name)
    if name == "summary":  # Its wording is free to improve.
        assert {row["topic"] for row in rows} >= {"step", "largest gap"}
        return
    shown = [{key: row[key] for key in VIEWS[name][0]} for row in rows]
    for row, released in zip(shown, VIEWS[name], strict=True) if name == "regions" else ():
        # Those blamed the host for device time, or gave a bandwidth without its bytes.
        if released["cause"].startswith("Host-bound") or "GB/s" in released["cause"]:
            row["cause"] = released["cause"]
    for row, released in zip(shown, VIEWS[name], strict=True) if name == "problems" else ():
        if released["kind"] == "decomposed ops":  # That doubted Inductor's times too.
            assert row["message"] == (
                "On Thunder's regions, eager runs Thunder's decomposed ops one by one, which takes far "
                "longer than the script's own ops. `--regions fx` times those."
            )
            row["message"] = released["message"]
    assert shown == VIEWS[name]


def test_released_files_are_as_they_were():
    assert {
        name: hashlib.sha256((RELEASED / name).read_bytes()).hexdigest()[:16] for name in DIGESTS
    } == DIGESTS


@pytest.mark.parametrize("name", VIEWS)
def test_an_old_run_shows_each_view_and_stays_as_it_is(old_run, name):
    before = old_run.read_bytes()
    assert_shows_what_was_released(old_run, name)
    assert old_run.read_bytes() == before
    assert list(old_run.parent.iterdir()) == [old_run]


@pytest.mark.parametrize("kind", VIEWS_2)
def test_a_run_of_format_2_shows_each_view_but_for_its_secrets(tmp_path, kind):
    run = tmp_path / "old.fusescope"
    run.write_bytes(gzip.decompress((RELEASED / f"run_format_2_{kind}.fusescope.gz").read_bytes()))
    for name, rows in VIEWS_2[kind].items():
        shown = [{key: row[key] for key in rows[0]} for row in released_rows(run, name)]
        released = json.loads(re.sub(r'CANARYTOKEN|(?<=")[^"]*CANARY[^"]*?(?=\\")', "...", json.dumps(rows)))
        if name == "findings":  # Estimates are free to improve, but the first cause stays.
            assert shown[0]["kind"] == released[0]["kind"]
        elif name == "summary":
            causes = {row["kind"] for row in VIEWS_2[kind].get("findings", [])[1:]}
            assert {row["topic"] for row in shown} >= {row["topic"] for row in released} - causes
        else:
            assert shown == released, name


def test_an_old_step_is_marked_as_a_part_and_never_judged_against_a_whole_one(old_run, tmp_path):
    assert view(old_run, "summary", topic="step")[0]["finding"].startswith("Forward and backward alone")
    cli("import", "-o", tmp_path / "new", old_run)
    (tmp_path / "edited").mkdir()
    whole = edited(
        tmp_path / "new",
        tmp_path / "edited",
        "DELETE FROM facts WHERE name = 'steps hold only'",
        "UPDATE kernel_profiles SET steps_ns = '[1e9, 1e9, 1e9, 1e9, 1e9, 1e9]' WHERE context = 'step'",
    )
    rows = json.loads(cli("diff", old_run, whole, "--format", "json", "--fail-above", 10).stdout)
    assert {row["verdict"] for row in rows if row["kind"] == "step"} == {"undecided"}


def test_an_old_run_has_no_rows_in_later_views(old_run):
    later = set(cli("show", old_run, "?", status=2).stderr.split("are ")[1].strip(".\n").split(", ")) - set(
        VIEWS
    )
    later -= {"families", "code"}  # They need only regions and segments.
    assert {name: view(old_run, name) for name in later} == {name: [] for name in later}


def test_an_old_plan_is_applied(tmp_path):
    script = write_script(tmp_path, "import torch; print(torch.nn.ReLU()(torch.ones(2)).sum().item())")
    assert cli("apply", RELEASED / "plan_format_1.json", script, **CPU_ONLY).stdout == "2.0\n"


def test_the_schema_changes_only_with_its_version(old_run, tmp_path):
    assert schema_of(old_run) == (RELEASED / "schema_format_1.sql").read_text()
    new = tmp_path / "new.fusescope"
    cli("import", "-o", new, old_run)
    assert schema_of(new) == (RELEASED / f"schema_format_{format_of(new)}.sql").read_text(), (
        "The schema has changed. Add a migration, raise kFormatVersion, and add the new schema here."
    )
    for name in VIEWS.keys() - {"facts"}:
        assert_shows_what_was_released(new, name)


def start_adding_to(run):
    """A complete run gains only a fact, so this is little but the migration."""
    command = [*COMMAND, "record", "--resume", "-o", run]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | CPU_ONLY
    )


def test_adding_to_an_old_run_migrates_it(tmp_path):
    run = edited(SMALL, tmp_path)
    assert format_of(run) == 1
    assert start_adding_to(run).wait() == 0
    assert schema_of(run) == (RELEASED / "schema_format_3.sql").read_text()
    assert view(run, "timings") == view(SMALL, "timings")


def test_a_kill_during_the_migration_leaves_the_old_run(tmp_path):
    run = edited(SMALL, tmp_path)
    reader = sqlite3.connect(run, isolation_level=None)
    reader.execute("BEGIN").execute("SELECT count(*) FROM facts")  # The commit has to wait for this.
    writer = start_adding_to(run)
    while not os.path.exists(f"{run}-journal"):
        assert writer.poll() is None
        time.sleep(0.005)
    writer.send_signal(signal.SIGKILL)
    writer.wait()
    reader.close()
    assert view(run, "timings") == view(SMALL, "timings")
    assert (format_of(run), schema_of(run)) == (1, schema_of(SMALL))


@pytest.mark.parametrize("time_ns", ["-5", "9e999", "'nan'"])
def test_a_damaged_time_is_a_problem_and_never_a_figure(tmp_path, time_ns):
    of_inductor = (
        "SELECT s.id FROM series s JOIN measurements m ON measurement = m.id WHERE provider = 'inductor'"
    )
    run = edited(
        SAMPLE,
        tmp_path,
        f"UPDATE samples SET duration_ns = {time_ns} WHERE series IN ({of_inductor})",
        "UPDATE kernel_profiles SET steps_ns = '[-1, NaN, null, Infinity]' WHERE provider = 'eager'",
        f"UPDATE kernel_totals SET median_ns = {time_ns}",
    )
    assert {(row["inductor_us"], row["best"] == "inductor") for row in view(run)} == {(None, False)}
    assert {row["step_us"] for row in view(run, "steps", provider="eager")} == {None}
    assert {row["median_us"] for row in view(run, "kernels", context="step")} == {None}
    assert view(run, "problems", kind="damaged times")
    cli("report", run, "-o", tmp_path / "report.html")
