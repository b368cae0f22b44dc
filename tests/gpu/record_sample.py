"""Makes resources/samples/llama.fusescope anew. It needs a GPU to itself, nvFuser and transformers.

    python tests/gpu/record_sample.py FOLDER

A recording or a tuning that FOLDER holds already is used as it is.
"""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import fusescope

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ["hf_train.py", "llama", "--steps", "2000"]
# What comes before these differs from machine to machine.
LOCAL_PREFIX = re.compile(r"(?<![\w.>-])/[\w./-]*?/(?=(site-packages|tests/workloads|fusescope)/|python3?\b)")


def cli(*arguments):
    command = [sys.executable, "-m", "fusescope", *map(str, arguments)]
    subprocess.run(command, check=True, cwd=ROOT / "tests/workloads")


def record(run):
    cli("record", "--for", 10, "--counters", "--configs", "-o", run, *SCRIPT)
    rows = fusescope.open(run).view("regions")
    regions = {row["name"]: row["region"] for row in rows}
    rotary, norm = regions["LlamaAttention: rotary"], regions["LlamaModel: norm"]
    for dtype in ("float16", "int64"):
        cli("sweep", "copy", "--dtype", dtype, "--add", "-o", run)
    for region in (rotary, norm):
        cli("sweep", run, region, "--dim", 1024, "--sizes", "64..8192", "--providers", "nvfuser,inductor")
    cli("host", run, rotary, "--dim", 1024)


def add_trials(database, tuned):
    """`import` would also add the step that `tune` has traced."""
    database.execute("ATTACH ? AS tuned", [str(tuned)])
    for table in ("script_trials", "switches"):
        database.execute(f"INSERT INTO {table} SELECT * FROM tuned.{table}")
    database.execute(
        "INSERT INTO facts SELECT * FROM tuned.facts WHERE name IN ('values', 'confirmed over steps')"
    )


def cut_paths(database):
    database.create_function("cut", 1, lambda text: LOCAL_PREFIX.sub("", text))
    columns = "SELECT t.name, c.name FROM main.sqlite_schema t, pragma_table_info(t.name, 'main') c"
    for table, column in database.execute(columns).fetchall():
        database.execute(
            f'UPDATE main.{table} SET "{column}" = cut("{column}") WHERE "{column}" LIKE \'%/%\''
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    recorded, tuned = folder / "llama.fusescope", folder / "llama.plan.fusescope"
    if not recorded.exists():
        record(recorded)
    if not tuned.exists():
        cli("tune", "--job-steps", 1000000, "-o", tuned.with_suffix(".json"), *SCRIPT)
    sample = shutil.copyfile(recorded, ROOT / "resources/samples/llama.fusescope")
    with closing(sqlite3.connect(sample, isolation_level=None)) as database:
        add_trials(database, tuned)
        cut_paths(database)
        database.execute("VACUUM")
