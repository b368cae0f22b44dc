"""`show` and `query`, as someone at a terminal meets them."""

import csv
import fcntl
import gzip
import io
import json
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata
import xml.etree.ElementTree as ET

import pytest
from support import COMMAND, ROOT, SAMPLE, cli, edited, examples, view

TRACE = ROOT / "tests/data/import/h100_planted_precision.json.gz"
STEERING = "\x1b\x9b\x85\u202e\u2066\u200f\ufffe\uffff"
HOSTILE = f"a{STEERING}z"


@pytest.fixture(scope="module")
def old_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "old.fusescope"
    path.write_bytes(gzip.decompress((ROOT / "tests/data/released/run_format_1.fusescope.gz").read_bytes()))
    return path


@pytest.fixture(scope="module")
def train(tmp_path_factory, old_run):
    """Has regions, and a real step."""
    path = tmp_path_factory.mktemp("train") / "train.fusescope"
    cli("import", "-o", path, old_run, TRACE)
    return path


def on_terminal(columns, *args):
    """Both streams, as the terminal gets them."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    variables = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    with subprocess.Popen([*COMMAND, *map(str, args)], stdout=terminal, stderr=terminal, env=variables):
        os.close(terminal)
        chunks = []
        with open(screen, "rb", buffering=0) as stream:
            try:
                chunks.extend(iter(lambda: stream.read(65536), b""))
            except OSError:  # Linux's end of a terminal
                assert chunks
    return b"".join(chunks).decode().replace("\r\n", "\n")


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


def rows_of(*args):
    return json.loads(cli(*args, "--format", "json").stdout)


@pytest.mark.parametrize(("words", "output"), [*examples("views.md"), *examples("run-file.md")])
def test_a_documented_example_prints_what_the_manual_shows(train, words, output):
    printed = cli(*words, cwd=train.parent, COLUMNS="80").stdout
    assert len(printed.splitlines()) > 2
    assert output in ("", printed)


@pytest.mark.parametrize("columns", [60, 80, 120])
@pytest.mark.parametrize("name", ["regions", "kernels", "findings", "ops", "timings", "summary", "problems"])
def test_a_view_fits_the_terminal(train, name, columns):
    assert (
        columns - 25 < max(map(width_of, on_terminal(columns, "show", train, name).splitlines())) <= columns
    )


def test_a_narrow_table_keeps_its_sentences_and_notes_and_names_what_it_drops(train):
    words = " ".join(on_terminal(70, "show", train, "findings").split())
    for finding in view(train, "findings"):
        assert finding["finding"] in words
        assert finding["advice"] in words
    words = " ".join(on_terminal(70, "show", train, "kernels").split())
    assert all(row["note"] in words for row in view(train, "kernels") if row["note"])
    assert re.search("No room for: .*Registers", words)


def test_wide_letters_are_aligned(train):
    sql = "SELECT '\u5377\u79ef' AS a, 1 AS b UNION SELECT 'abc', 2 UNION SELECT printf('%.90c', '\u5377'), 3"
    assert len(set(map(width_of, on_terminal(40, "query", train, sql).splitlines()))) == 1


def test_a_pipe_gets_whole_names_and_csv_and_json_are_never_cut(train):
    rows = view(train, "kernels")
    printed = cli("show", train, "kernels", COLUMNS="").stdout
    assert len(printed.splitlines()) == len(rows) + 1
    assert max((row["label"] for row in rows), key=len) in printed
    assert json.loads(cli("show", train, "kernels", "--format", "json", COLUMNS="40").stdout) == rows
    table = csv.DictReader(io.StringIO(cli("show", train, "kernels", "--format", "csv", COLUMNS="40").stdout))
    assert [row["kernel"] for row in table] == [row["kernel"] for row in rows]


def test_rows_are_filtered_then_sorted_then_cut(train):
    ops = view(train, "ops", phase="backward")
    known = sorted((row for row in ops if row["gb_per_s"] is not None), key=lambda row: row["gb_per_s"])
    unknown = [row for row in ops if row["gb_per_s"] is None]
    choice = ["show", train, "ops", "--where", "phase=backward", "--sort", "gb_per_s"]
    assert rows_of(*choice, "--reverse") == known + unknown
    assert [row["gb_per_s"] for row in rows_of(*choice, "--top", 3)] == [
        row["gb_per_s"] for row in known[:-4:-1]
    ]
    assert f"3 of {len(view(train, 'ops'))} rows." in cli(*choice, "--top", 3).stderr
    names = [row["op"] for row in rows_of("show", train, "ops", "--sort", "op") if row["op"]]
    assert names == sorted(names)
    assert "FLOPs" in cli("show", train, "ops", "--sort", "flops", COLUMNS="40").stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "condition", "holds"),
    [
        ("ops", "op=aten::*mm", lambda row: re.fullmatch("aten::.*mm", row["op"] or "")),
        ("ops", "shapes=[*", lambda row: (row["shapes"] or "").startswith("[")),
        ("ops", "count=1.0", lambda row: row["count"] == 1),
        ("ops", "module=null", lambda row: row["module"] is None),
        ("regions", "ops=neg", lambda row: "neg" in row["ops"]),
        ("findings", "changes_results=true", lambda row: row["changes_results"]),
    ],
)
def test_a_condition_keeps_its_rows(train, name, condition, holds):
    expected = [row for row in view(train, name) if holds(row)]
    assert expected
    assert rows_of("show", "--where", condition, train, name) == expected


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--sort", "time"], "device_us"),
        (["--where", "pass=forward"], "phase"),
        (["--where", "count>1"], "KEY=VALUE"),
        (["--where", "count=many"], "a number"),
        (["--top", "0"], "--top"),
        (["--top", "-1"], "--top"),
        (["--reverse"], "--sort"),
    ],
)
def test_a_bad_choice_names_its_remedy(train, options, remedy):
    done = cli("show", train, "ops", *options, status=2)
    assert (done.stdout, remedy in done.stderr) == ("", True)


def test_a_query_keeps_types_and_columns_of_one_name(train):
    sql = "SELECT 1 AS a, 2.5 AS a, 'x,y' AS text, NULL AS unknown, x'00ff' AS blob; -- the end"
    assert rows_of("query", train, sql) == [
        {"a": 1, "a:2": 2.5, "text": "x,y", "unknown": None, "blob": "00FF"}
    ]
    assert cli("query", train, sql, "--format", "csv").stdout.splitlines()[1] == '1,2.5,"x,y",,"00FF"'
    assert rows_of("query", train, "SELECT * FROM facts WHERE 0") == []


def test_an_old_run_has_the_present_tables_and_stays_as_it_is(old_run):
    before = old_run.read_bytes()
    sql = "SELECT count(*) regions, count(module) named, (SELECT count(*) FROM delays) delays FROM regions"
    assert rows_of("query", old_run, sql) == [{"regions": len(view(old_run)), "named": 0, "delays": 0}]
    assert "only reads" in cli("query", old_run, "DELETE FROM facts", status=2).stderr
    assert (old_run.read_bytes(), list(old_run.parent.iterdir())) == (before, [old_run])


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM facts RETURNING name", "only reads"),
        ("CREATE TEMP TABLE t (a)", "only reads"),
        ("ATTACH 'other.db' AS other", "only reads"),
        ("VACUUM INTO 'other.db'", "only reads"),
        ("PRAGMA journal_mode = WAL", "only reads"),
        ("PRAGMA user_version = 9", "only reads"),
        ("SELECT 1; DROP TABLE facts", "one statement"),
        ("SELECT load_extension('nothing')", "The query failed"),
        ("SELECT * FROM ops", "op_totals"),
        ("SELECT time FROM op_totals", "table_info"),
        ("SELEC 1", "syntax error"),
        (" ", "empty"),
    ],
)
def test_a_query_that_is_refused_says_why_and_changes_nothing(train, sql, message):
    before = train.read_bytes()
    assert message in cli("query", train, sql, status=2, cwd=train.parent).stderr
    assert (train.read_bytes(), list(train.parent.iterdir())) == (before, [train])


def test_a_query_needs_a_run(tmp_path):
    assert "fusescope import" in cli("query", TRACE, "SELECT 1", status=2).stderr
    assert "does not exist" in cli("query", tmp_path / "missing", "SELECT 1", status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_text_from_a_run_steers_nothing(tmp_path):
    text = f"'{HOSTILE}' || CAST(x'ff' AS TEXT)"
    run = edited(
        SAMPLE,
        tmp_path,
        f"UPDATE kernels SET name = {text}",
        f"UPDATE sweep_points SET series = series || {text}",
        f"UPDATE segments SET scheduler = {text}",
        f"INSERT INTO problems VALUES ('info', 'decomposed ops', 1, {text}, {text})",
    )
    cli("report", run, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for shown in [
        page,
        cli("show", run, "kernels").stdout,
        on_terminal(100, "show", run, "problems", "--format", "csv"),
        on_terminal(100, "show", run, "problems", "--format", "json"),
        on_terminal(100, "query", run, "SELECT name FROM kernels"),
        on_terminal(100, "show", run, HOSTILE),
    ]:
        assert "\ufffdz" in shown
        assert not set(shown) & set(STEERING)
    drawings = [ET.fromstring(svg) for svg in re.findall("<svg xmlns.*?</svg>", page, re.S)]
    assert any("\ufffdz" in "".join(drawing.itertext()) for drawing in drawings)
    assert view(run, "kernels")[0]["kernel"] == HOSTILE + "\ufffd"


def test_help_leads_with_the_three_main_commands_and_groups_the_rest():
    groups = re.findall(r"^(\S.*):\n((?:  .*\n)+)", cli("--help").stdout, re.MULTILINE)
    commands = {title: re.findall(r"^  ([a-z]+) ", lines, re.MULTILINE) for title, lines in groups}
    listed = [names for names in commands.values() if names]
    assert listed[0] == ["trace", "tune", "apply"]
    assert "show" in commands["Read a run"]
    assert len(listed) == 4


def test_show_alone_gives_the_summary(train, old_run):
    for run in (train, old_run, TRACE):
        assert cli("show", run).stdout == cli("show", run, "summary").stdout
