"""Importing: real files that were recorded for this project, and small ones written here."""

import csv
import gzip
import io
import json
import os
import signal
import sqlite3
import subprocess

import pytest
from support import COMMAND, ROOT, SAMPLE, cli, view

DATA = ROOT / "tests/data/import"
FORMATS = {
    "h200_mlp_cudagraphs.json.gz": "kernels",
    "h100_twelve_segments.txt": "edges",
    "h100_twelve_segments_verbose.txt": "kernels",
    "h100_twelve_segments_trace.json.gz": "host",
    "h200_sincos_kc.txt": "kernels",
    "h200_copy_f16.csv": "sweeps",
    "h200_details_triton.csv.gz": "kernels",
}


def text_of(name):
    data = (DATA / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


@pytest.fixture
def rows(tmp_path):
    """The rows of a view of the given content. The file's name tells nothing."""

    def read(content, name="kernels", **wanted):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return view(tmp_path / "file", name, **wanted)

    return read


def kernel(name="k", ts=10, dur=2, **args):
    return {"ph": "X", "cat": "kernel", "name": name, "ts": ts, "dur": dur, "args": {"device": 0, **args}}


def trace(*events, **header):
    return json.dumps({**header, "traceEvents": events}, indent=1)


@pytest.mark.parametrize(("name", "shown"), FORMATS.items())
def test_files_as_people_save_them_read_like_clean_ones(rows, name, shown):
    text = text_of(name)
    clean = rows(text, shown)
    assert clean
    assert rows(gzip.compress(text.encode()), shown) == clean
    assert rows("\ufeff" + text.replace("\n", "\r\n"), shown) == clean
    assert rows("[W1225 warning] something else\nMy results:\n\n" + text + "\ndone in 3 s\n", shown) == clean
    if "json" not in name:
        assert rows("".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()), shown) == clean


@pytest.mark.parametrize("name", ["h200_copy_f16.csv", "h200_details_triton.csv.gz"])
def test_a_spreadsheet_may_use_semicolons_and_decimal_commas(rows, name):
    def localized(cell):
        return (
            cell.replace(",", "").replace(".", ",")
            if cell.replace(",", "").replace(".", "").isdigit()
            else cell
        )

    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(
        [*map(localized, row), ""] for row in csv.reader(io.StringIO(text_of(name)))
    )
    assert rows(saved.getvalue() + ";;;\n", FORMATS[name]) == rows(text_of(name), FORMATS[name])


def test_an_ambiguous_number_and_a_missing_unit_are_not_guessed(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("N;mine\n8;1,250\n16;2,500\n")
    assert "'1,250'" in cli("import", table, cwd=tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
    cli("import", "--decimal", "comma", table, cwd=tmp_path)
    assert [(p["x"], p["value"], p["unit"]) for p in view(tmp_path / "table.fusescope", "sweeps")] == [
        (8, 1.25, None),
        (16, 2.5, None),
    ]
    cli("import", "--force", "--decimal", "comma", "--unit", "ms", table, cwd=tmp_path)
    assert view(tmp_path / "table.fusescope", "sweeps")[0]["unit"] == "ms"


def test_an_axis_that_was_moved_from_the_front_is_named(tmp_path):
    (tmp_path / "moved.csv").write_text("Triton,N,Torch\n1.5,1024,2.5\n1.75,2048,3.25\n")
    (problem,) = view(tmp_path / "moved.csv", "problems", severity="warning")
    assert "but N looks more like one" in problem["message"]


def test_a_row_of_units_is_read_and_one_without_a_size_is_counted(rows):
    table = "N,torch,triton\n-,ms,ms\n8,1.5,2.5\n16,2.5,3.5\n#REF!,3.5,4.5\n32,4.5,5.5\n"
    assert [(point["series"], point["x"], point["unit"]) for point in rows(table, "sweeps")] == [
        (f"{name} (ms)", size, "ms") for name in ("torch", "triton") for size in (8, 16, 32)
    ]
    assert [row["count"] for row in rows(table, "problems") if row["kind"] == "damaged input"] == [1]


def test_printed_tables_may_be_wrapped_and_have_several_sizes(rows):
    printed = (
        "matmul:\n"
        "     M    N  my kernel  \\\n"
        "0  8.0  8.0       1.50   \n"
        "1  9.0  9.0        NaN   \n"
        "\n"
        "   cuBLAS  \n"
        "0    2.25  \n"
        "1    3.25  \n"
    )
    found = [(p["sweep"], p["series"], p["x"], p["value"]) for p in rows(printed, "sweeps")]
    assert found == [
        ("matmul", "my kernel", 8, 1.5),
        ("matmul", "my kernel", 9, None),
        ("matmul", "cuBLAS", 8, 2.25),
        ("matmul", "cuBLAS", 9, 3.25),
    ]


def test_a_number_that_was_cut_short_is_not_read(rows):
    cut = text_of("h200_copy_f16.csv").rstrip()[:-4]
    assert len(rows(cut, "sweeps")) == 2 * 19
    assert rows(cut, "problems", kind="damaged input")


def test_the_kernels_of_a_cuda_graph_are_listed():
    kernels = view(DATA / "h200_mlp_cudagraphs.json.gz", "kernels")
    assert [row["count"] for row in kernels] == [3] * 5
    assert sum(row["total_us"] for row in kernels) == pytest.approx(906.589)


def test_kernels_have_their_op_and_bytes():
    kernels = view(DATA / "h200_gpt2_train_inductor.json.gz", "kernels")
    assert all(row["op"] for row in kernels)
    assert 2 * (50264 * 8192 + 8192 * 768 + 50264 * 768) in {
        row["bytes"] for row in kernels if row["op"] == "aten::mm"
    }
    softmax = next(row for row in kernels if "log_softmax_backward" in row["kernel"])
    assert (softmax["bytes"], softmax["note"]) == (1_646_952_520, "the bytes are Inductor's own estimate")
    assert softmax["gb_per_s"] == pytest.approx(softmax["bytes"] / softmax["median_us"] / 1000)


def test_an_op_is_found_by_time_where_ids_are_wrong(rows):
    def op(name, ts, dur, external_id):
        return {
            "ph": "X",
            "cat": "cpu_op",
            "name": name,
            "tid": 1,
            "ts": ts,
            "dur": dur,
            "args": {"External id": external_id},
        }

    launch = {
        "ph": "X",
        "cat": "cuda_runtime",
        "name": "cudaLaunchKernel",
        "tid": 1,
        "ts": 8,
        "dur": 1,
        "args": {"correlation": 2},
    }
    events = [
        kernel(correlation=2, **{"External id": 2}),
        launch,
        op("outer", 1, 20, 1),
        op("earlier", 2, 2, 2),
        op("inner", 7, 3, 3),
    ]
    assert rows(trace(*events))[0]["op"] == "inner"


@pytest.mark.parametrize("shown", ["kernels", "ops", "problems"])
def test_ids_that_were_written_as_fractions_read_like_whole_ones(rows, shown):
    def events(number):
        ids = {"correlation": number(7), "External id": number(7)}
        host = {"ph": "X", "tid": 1, "ts": 1, "args": ids}
        return trace(
            host | {"cat": "cpu_op", "name": "aten::mm", "dur": 5},
            host | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 1},
            kernel(device=number(0), stream=number(7), **ids),
        )

    assert rows(events(float))[0]["op"] == "aten::mm"
    assert rows(events(float), shown) == rows(events(int), shown)


@pytest.mark.parametrize("damage", ["\x01", "\\q", '"', "\0"])
def test_a_damaged_event_costs_no_other(rows, damage):
    text = trace(kernel("first"), kernel("bad@name", grid=[1, 1, 1]), kernel("last")).replace("@", damage)
    assert {row["kernel"] for row in rows(text)} == {"first", "last"}
    assert [row["count"] for row in rows(text, "problems", kind="damaged input")] == [1]


def test_a_cut_off_trace_gives_what_is_intact(rows):
    text = trace(*(kernel(f"k{index}") for index in range(2000)))
    assert len(rows(text[: text.index('"k1500"')])) == 1500
    assert len(rows(text[:-4])) == 2000
    assert rows(text[:-4], "problems", kind="damaged input")
    packed = gzip.compress(text.encode())
    assert 500 < len(rows(packed[: len(packed) // 2])) < 2000
    assert any("compressed stream" in row["message"] for row in rows(packed[:-9], "problems"))


def test_kernels_without_times_are_counted_but_time_nothing(rows):
    text = trace(
        kernel(dur=4), kernel(ts=20, dur=6), *[kernel(ts=0, dur=0)] * 3, kernel("never", 0, 0, bytes=8)
    )
    assert [(row["count"], row["total_us"], row["median_us"], row["gb_per_s"]) for row in rows(text)] == [
        (5, 10, 5, None),
        (1, 0, None, None),
    ]
    assert rows(text, "problems", kind="untimed kernels")[0]["count"] == 4
    assert rows(text, "steps", kind="idle")[0]["device_us"] == 6


def test_ranks_stay_apart_and_runs_merge(tmp_path):
    for rank in (0, 1):
        (tmp_path / str(rank)).mkdir()
        (tmp_path / f"{rank}/trace.json").write_text(
            trace(kernel(dur=1 + rank), distributedInfo={"rank": rank})
        )
    cli("import", "0/trace.json", "1/trace.json", SAMPLE, cwd=tmp_path)
    run = tmp_path / "trace.fusescope"
    assert [(row["rank"], row["total_us"]) for row in view(run, "kernels", context="imported")] == [
        (0, 1),
        (1, 2),
    ]
    assert view(run) == view(SAMPLE)


def test_nsight_computes_raw_and_summary_pages(rows):
    raw = (
        '"ID","Kernel Name","gpu__time_duration.sum","dram__bytes_read.sum","dram__bytes_write.sum"\n'
        '"","","usecond","Mbyte","Kbyte"\n'
        '"0","k","1,200.5","2.5","4"\n'
    )
    assert [(row["total_us"], row["measured_bytes"], row["bytes"]) for row in rows(raw)] == [
        (1200.5, 2_504_000, None)
    ]
    summary = (
        '"Process ID","Kernel Name","Invocations","Metric Name","Metric Unit","Minimum","Maximum","Average"\n'
        '"7","k","3","Duration","us","1","3","2.00"\n'
    )
    assert [(row["count"], row["total_us"]) for row in rows(summary)] == [(3, 6)]


def test_benchmark_json_becomes_sweeps(rows):
    def test(size, executor, mean):
        params = {"size": size, "executor": executor}
        return {
            "name": "test_norm[x]",
            "params": params,
            "extra_info": {"IOBytes": 4000},
            "stats": {"mean": mean},
        }

    text = json.dumps(
        {"machine_info": {}, "benchmarks": [test([4, 8], "eager", 2e-6), test([4, 8], "thunder", 1e-6)]}
    )
    found = [
        (p["sweep"], p["series"], p["x"], p["value"], p["unit"], p["gb_per_s"]) for p in rows(text, "sweeps")
    ]
    assert found == [
        ("test_norm", "executor=eager", 32, 2, "us", 2),
        ("test_norm", "executor=thunder", 32, 1, "us", 4),
    ]
    assert len(rows(text[:-20], "sweeps")) == 1

    summaries = [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "3e-06"}]}]
    state = {"axis_values": [{"name": "N", "type": "int64", "value": "64"}], "summaries": summaries}
    text = json.dumps({"benchmarks": [{"name": "copy", "states": [state]}]})
    assert [(p["x_name"], p["x"], p["value"]) for p in rows(text, "sweeps")] == [("N", 64, 3)]


def test_nsight_systems_environment_stays_out_of_the_run(tmp_path):
    with sqlite3.connect(tmp_path / "report.sqlite") as database:
        database.executescript("""
            CREATE TABLE StringIds (id, value);
            INSERT INTO StringIds VALUES (1, 'add(float*)'), (2, 'TOKEN=made-up-secret');
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, demangledName,
                gridX, gridY,
              gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory);
            INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
                VALUES (100, 2600, 1, 0, 1, 8, 1, 1, 64, 1, 1, 16, 4, 4);""")
    (tmp_path / "report.gz").write_bytes(gzip.compress((tmp_path / "report.sqlite").read_bytes()))
    cli("import", "report.gz", cwd=tmp_path)
    run = tmp_path / "report.fusescope"
    assert [(row["label"], row["total_us"], row["grid"]) for row in view(run, "kernels")] == [
        ("add", 2.5, "8, 1, 1")
    ]
    assert b"secret" not in run.read_bytes()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"Dear diary,\n", "Nsight Systems SQLite exports"),
        (lambda: b"", "It is empty"),
        (lambda: b"\x7fELF\2\1\1\0\0\3\0>\0\1\0\nN,a\n1,2.5\n2,3.5\n", "nor in a known format"),
        (lambda: "N,a\n1,2.5\n".encode("utf-16"), "save it as UTF-8"),
        (lambda: b'{"traceEvents": [' + b"[" * 500, "nested more than 100"),
        (lambda: b"x" * (17 << 20), "more than 16 MB"),
        (lambda: gzip.compress(b'{"traceEvents": [') + gzip.compress(b" " * 10**7) * 100, "250 times"),
    ],
    ids=["unknown", "empty", "program", "utf-16", "deep", "long", "endless"],
)
def test_what_cannot_be_read_gets_a_reason_and_leaves_nothing(tmp_path, make, message):
    (tmp_path / "input").write_bytes(make())
    assert message in cli("import", "input", cwd=tmp_path, status=2).stderr
    assert os.listdir(tmp_path) == ["input"]


def test_a_large_trace_streams_with_progress_and_can_be_cancelled(tmp_path):
    """Pitfall 23, on 2 GB of events with nothing to keep. tests/benchmarks/import_speed.py has real ones."""
    events = "".join(
        json.dumps({"ph": "X", "cat": "python_function", "name": os.urandom(8).hex() * 30}) + ",\n"
        for _ in range(2000)
    )
    packed = gzip.compress(events.encode())
    (tmp_path / "big.gz").write_bytes(
        gzip.compress(b'{"traceEvents": [') + packed * (2 * 10**9 // len(events))
    )
    with subprocess.Popen(
        [*COMMAND, "import", "big.gz"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        assert "% read" in process.stderr.readline()
        with open(f"/proc/{process.pid}/status") as status:
            peak_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        process.send_signal(signal.SIGINT)
        assert "stopped" in process.stderr.read()
    assert (process.returncode, os.listdir(tmp_path)) == (3, ["big.gz"])
    assert peak_kb < 200_000


def test_report_takes_such_a_file_directly(tmp_path):
    cli("report", DATA / "h100_twelve_segments.txt", cwd=tmp_path)
    assert "12 segments" in (tmp_path / "h100_twelve_segments.html").read_text()
