"""What the commands write never harms a file, and a write that fails is an error."""

import os
import resource
import shutil
import stat
import subprocess

import pytest
from support import COMMAND, CPU_ONLY, ROOT, SAMPLE, cli

RUN = ROOT / "tests/data/runs/small_first.fusescope"
TABLE = ROOT / "tests/data/import/h200_copy_f16.csv"
THEIRS = "print('a week of work')\n"
QUICK_SWEEP = ["sweep", "copy", "--sizes", "64", "--providers", "memcpy", "--cache", "warm"]


def start(*args, **options):
    return subprocess.run([*COMMAND, *map(str, args)], stderr=subprocess.PIPE, text=True, **options)


def test_a_report_replaces_only_a_report_unless_forced(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(THEIRS)
    assert "--force" in cli("report", RUN, "-o", script, status=2).stderr
    assert script.read_text() == THEIRS
    cli("report", RUN, "-o", script, "--force")
    cli("report", TABLE, "-o", script)
    assert f"<h1>{TABLE.name}</h1>" in script.read_text()


@pytest.mark.parametrize(
    "command",
    [
        ["report", "input", "-o", "link"],
        ["report", RUN, "--baseline", "input", "-o", "link"],
        ["import", "input", "-o", "link"],
        ["record", "-o", "link", "--force", "--", "cat", "input"],
    ],
    ids=["report", "baseline", "import", "record"],
)
def test_not_even_force_replaces_an_input(tmp_path, command):
    shutil.copy(TABLE, tmp_path / "input")
    (tmp_path / "link").symlink_to("input")
    forced = command if "--force" in command else [*command, "--force"]
    assert "one of the inputs" in cli(*forced, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "link").read_bytes() == TABLE.read_bytes()


@pytest.mark.parametrize("command", ["report", "plan"])
def test_a_full_disk_leaves_the_old_file_whole(tmp_path, command):
    output = tmp_path / "out"
    cli(command, SAMPLE, "-o", output)
    before = output.read_bytes()
    done = start(
        *[command, SAMPLE, "-o", output, *["--force"] * (command == "plan")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert output.read_bytes() == before
    assert (done.returncode, "Free some space" in done.stderr) == (2, True)
    assert os.listdir(tmp_path) == ["out"]


def test_links_and_permissions_outlast_a_replacement(tmp_path):
    link, target = tmp_path / "latest.html", tmp_path / "kept/report.html"
    target.parent.mkdir()
    link.symlink_to("kept/report.html")
    assert start("report", RUN, "-o", link, umask=0o027).returncode == 0
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    target.chmod(0o604)
    cli("report", TABLE, "-o", link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o604
    assert TABLE.name in target.read_text()


def test_a_report_can_go_to_standard_output_wherever_that_leads(tmp_path):
    piped = cli("report", RUN, "-o", "/dev/stdout").stdout
    assert piped.startswith("<!DOCTYPE html>")
    log = tmp_path / "log"
    log.write_text(THEIRS)
    with log.open("a") as file:
        assert start("report", RUN, "-o", "/dev/stdout", stdout=file).returncode == 0
    assert log.read_text() == THEIRS + piped


@pytest.mark.parametrize(
    "command",
    [
        ["show", RUN],
        ["diff", RUN, RUN],
        ["plan", SAMPLE],
        ["import", TABLE],
        ["--version"],
        ["show", "--help"],
    ],
    ids=lambda command: command[0],
)
def test_a_failed_write_to_standard_output_is_an_error(tmp_path, command):
    with open("/dev/full", "w") as full:
        done = start(*command, stdout=full, cwd=tmp_path)
    assert done.returncode == 2
    assert "standard output: No space left" in done.stderr


def test_a_closed_standard_output_is_an_error():
    assert start("show", RUN, preexec_fn=lambda: os.close(1)).returncode == 2


@pytest.mark.parametrize(
    "name", ["report.html", "copy-float16.csv", "copy-float16.points.csv", "copy-float16.svg"]
)
def test_a_sweep_refuses_files_of_others_before_it_measures(tmp_path, name):
    (tmp_path / name).write_text(THEIRS)
    assert name in cli(*QUICK_SWEEP, "--save", ".", cwd=tmp_path, status=2, **CPU_ONLY).stderr
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == THEIRS


def test_the_python_sweep_replaces_only_its_own_files(tmp_path):
    import torch

    import fusescope

    def sweep(size, **options):
        fusescope.sweep(torch.neg, lambda n: torch.ones(n), cache="warm", save=tmp_path, n=[size], **options)

    table = tmp_path / "sweep.csv"
    sweep(11)
    sweep(22)
    assert "\n22," in table.read_text()
    table.write_text("n,Triton\n1,2\n")
    with pytest.raises(fusescope.InputError, match=r"sweep\.csv exists"):
        sweep(33)
    assert table.read_text() == "n,Triton\n1,2\n"
    sweep(44, force=True)
    assert "\n44," in table.read_text()
