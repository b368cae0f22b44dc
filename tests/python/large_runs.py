"""Inputs of any size, made of copies of the sample's regions and kernels."""

import json
import shutil
import sqlite3
from contextlib import closing

from support import SAMPLE

COPY_ID = "substr({}, 1, 8) || printf('%04x', copy)"
# Each table's keys, as they are in a copy.
KEYS = {
    "regions": {"id": COPY_ID.format("id")},
    "measurements": {"id": "id + 10000 * copy", "region": COPY_ID.format("region")},
    "kernels": {"measurement": "measurement + 10000 * copy"},
    "series": {"id": "id + 10000 * copy", "measurement": "measurement + 10000 * copy"},
    "samples": {"series": "series + 10000 * copy"},
    "graphs": {"name": "name || ' ' || copy", "region": COPY_ID.format("region")},
    "segments": {"owner": "owner || ' ' || copy"},
    "edges": {"owner": "owner || ' ' || copy"},
}


def run_of_regions(path, least):
    """The sample, with whole copies of its regions until it has that many. Each series keeps 12 samples."""
    shutil.copyfile(SAMPLE, path)
    with closing(sqlite3.connect(path)) as database, database:
        (own,) = database.execute("SELECT count(*) FROM regions").fetchone()
        database.execute("DELETE FROM samples WHERE position >= 12")
        copies = json.dumps(list(range(1, -(-least // own))))
        for table, keys in KEYS.items():
            names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(keys.get(name, name) for name in names)
            database.execute(
                f"INSERT INTO {table} SELECT {values} FROM (SELECT value AS copy FROM json_each(?)), {table}",
                [copies],
            )
    return path


def trace_of_kernels(path, count):
    """A step in which no two kernels or ops are alike. The last kernel is the longest."""
    with closing(sqlite3.connect(f"file:{SAMPLE}?mode=ro", uri=True)) as database:
        names = [
            name for (name,) in database.execute("SELECT DISTINCT name FROM kernels WHERE kind = 'kernel'")
        ]

    def event(category, name, start_us, length_us, **args):
        thread = 7 if category == "kernel" else 1
        times = {"ts": start_us, "dur": length_us}
        return {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": thread, "args": args, **times}

    events = [event("user_annotation", "ProfilerStep#1", 0, 30 * count)]
    for index in range(count):
        start_us, shapes = 30 * index, [[64, index + 1], [index + 1, 64]]
        ids = {"External id": index + 1, "correlation": index + 1}
        inputs = {"Input Dims": shapes, "Input type": ["float", "float"], "External id": index + 1}
        name = f"k{index}_{names[index % len(names)].removeprefix('void ')}"
        events += [
            event("cpu_op", "aten::mm", start_us, 8, **inputs),
            event("cuda_runtime", "cudaLaunchKernel", start_us + 2, 4, **ids),
            event("kernel", name, start_us + 8, 2 + 18 * index / count, device=0, stream=7, **ids),
        ]
    path.write_text(json.dumps({"traceEvents": events}))
    return path
