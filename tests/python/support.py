"""Runs the installed command as a user would."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sqlite3
import stat
import subprocess
import sys
import textwrap
from pathlib import Path

from fusescope import installation

ROOT = Path(__file__).resolve().parents[2]
TWO_REGIONS = ROOT / "resources/examples/two_regions.py"
DECODER = ROOT / "tests/workloads/decoder_train.py"
SMALL_TRAIN = ROOT / "tests/workloads/small_train.py"
HF_TRAIN = ROOT / "tests/workloads/hf_train.py"
DDP_TRAIN = ROOT / "tests/workloads/ddp_train.py"
LATE_CHANGES = ROOT / "tests/workloads/late_changes.py"
CASES = ROOT / "tests/cases"
SAMPLE = ROOT / "resources/samples/llama.fusescope"
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": ""}
COMMAND = [str(installation.COMMAND)]
os.environ["FUSESCOPE_PYTHON"] = sys.executable  # As `python -m fusescope` would say, which takes longer


def cli(*args, status=0, cwd=None, **variables):
    command = [*COMMAND, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    return done


def view(run, name="regions", /, **wanted):
    rows = json.loads(cli("show", run, name, "--format", "json").stdout)
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def record(folder, *args, whole_step=False, **variables):
    run = folder / "run.fusescope"
    cli("record", "-o", run, *([] if whole_step else ["--no-whole-step"]), *args, **variables)
    return run


def edited(run, folder, *statements):
    copy = shutil.copy(run, folder)
    with sqlite3.connect(copy) as database:
        for statement in statements:
            assert database.execute(statement).rowcount > 0
    return copy


def examples(page):
    for block in re.findall(r"^```console\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M):
        for command, output in re.findall(r'^\$ fusescope ((?:[^"\n]|"[^"]*")*)\n([^$]*)', block, re.M):
            yield shlex.split(command), output


def torchrun(ranks):
    return ["--", sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", ranks]


def write_script(folder, source, name="script.py"):
    path = folder / name
    path.write_text(textwrap.dedent(source))
    return path


def plan_of(switches):
    uses = switches if isinstance(switches, dict) else dict.fromkeys(switches, "on")
    return {"format": 3, "switches": {name: {"use": use} for name, use in uses.items()}}


def write_plan(folder, switches):
    path = folder / "plan.json"
    path.write_text(json.dumps(plan_of(switches)))
    return path


def assert_all_measured(run, providers):
    regions = view(run)
    timings = view(run, "timings")
    assert regions
    assert [row for row in timings if row["status"] != "ok"] == []
    assert {(row["region"], row["provider"], row["cache"]) for row in timings} == {
        (row["region"], provider, cache)
        for row in regions
        for provider in providers
        for cache in ("cold", "warm")
    }
    for row in timings:
        assert row["device_us"] > 0
        assert row["gb_per_s"] > 0
        assert row["peak_percent"] > 0
        assert row["peak_memory_bytes"] >= 0
        assert (row["wall_us"] is None) == (row["wall_iqr_us"] is None) == (row["cache"] == "cold")


def is_rotary(region):
    return "neg" in region["ops"] and bool({"cat", "constant_pad_nd"} & set(region["ops"]))


def fingerprint(folder):
    """Changes with any write, even one that was undone. A huge file is known by its size and times."""
    paths = [Path(folder), *Path(folder).rglob("*")]
    return {
        str(path): (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        + (
            (hashlib.sha256(path.read_bytes()).hexdigest(),)
            if stat.S_ISREG(status.st_mode) and status.st_size < 1 << 24
            else ()
        )
        for path in paths
        if (status := path.lstat())
    }
