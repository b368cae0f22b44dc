"""Files that other tools write less often. Those in tests/cases are made up, after their tools' formats."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
import zstandard
from support import CASES, COMMAND, ROOT, SAMPLE, cli, edited, view

TRACE = ROOT / "tests/data/import/h200_mlp_cudagraphs.json.gz"


def warnings(file):
    return " ".join(row["message"] for row in view(file, "problems", severity="warning"))


def trace_of(folder, kernels):
    """Each is a name, and the op that launched it or None."""
    events = []
    for number, (name, op) in enumerate(kernels, 1):
        ids = {"correlation": number, "External id": number}
        common = {"ph": "X", "pid": 0, "tid": 1, "ts": 100 * number, "args": ids}
        events.append(common | {"cat": "kernel", "name": name, "dur": 10, "tid": 7})
        events.append(common | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 1})
        events += [common | {"cat": "cpu_op", "name": op, "dur": 5}] if op else []
    (folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
    return folder / "trace.json"


def test_a_whole_cuda_graph_is_busy_time():
    assert sum(row["device_us"] for row in view(CASES / "nsys_graph_trace.sqlite", "steps", kind="idle")) == 0
    assert [row["total_us"] for row in view(CASES / "nsys_graph_trace.sqlite", "kernels")] == [1000, 20]
    assert "--cuda-graph-trace=node" in warnings(CASES / "nsys_graph_trace.sqlite")


def test_active_time_serves_where_nsight_compute_has_no_duration():
    kernels = view(CASES / "ncu_summary.csv", "kernels")
    assert {row["kernel"]: row["total_us"] for row in kernels} == {"scale": 20, "shift": 60}


def test_infinity_in_an_option_costs_no_benchmark():
    assert [row["value"] for row in view(CASES / "pytest_infinity.json", "sweeps")] == [1000, 2000, 3000]


def test_series_get_one_unit_or_stay_apart(tmp_path):
    points = view(CASES / "mixed_units.csv", "sweeps")
    assert {row["unit"] for row in points} == {"ms"}
    assert [row["value"] for row in points if row["series"] == "B (ms)"] == pytest.approx([0.0025, 0.0035])
    assert not any(row["crossover"] for row in points)
    (tmp_path / "t.csv").write_text("N,A (ms),A (GB/s)\n1,1.5,2.5\n2,4.5,3.5\n")
    assert {(row["sweep"], row["unit"]) for row in view(tmp_path / "t.csv", "sweeps")} == {
        ("t.csv, ms", "ms"),
        ("t.csv, GB/s", "GB/s"),
    }


def test_whole_numbers_are_not_taken_for_sizes_in_silence(tmp_path):
    table = CASES / "whole_valued_series.csv"
    assert "--axes" in warnings(table)
    cli("import", table, "--axes", "size", "-o", tmp_path / "run")
    assert {row["series"] for row in view(tmp_path / "run", "sweeps")} == {"Triton", "Torch"}
    assert warnings(tmp_path / "run") == ""
    assert "size, Triton, Torch" in cli("import", table, "--axes", "N", cwd=tmp_path, status=2).stderr


def test_a_zstandard_trace_reads_like_a_gzipped_one(tmp_path):
    text = gzip.decompress(TRACE.read_bytes())
    frames = [zstandard.compress(text[at : at + 20_000]) for at in range(0, len(text), 20_000)]
    packed = tmp_path / "trace.json.zst"
    times = [(row["kernel"], row["total_us"]) for row in view(TRACE, "kernels")]
    for data in (zstandard.compress(text), b"".join(frames)):
        packed.write_bytes(data)
        assert [(row["kernel"], row["total_us"]) for row in view(packed, "kernels")] == times
        assert warnings(packed) == warnings(TRACE)
    packed.write_bytes(b"".join(frames)[:-10])
    assert "stream is damaged or cut off" in warnings(packed)


def test_kernels_of_current_gpus_have_their_kind_and_name(tmp_path):
    gemv = "std::enable_if<!(false), void>::type internal::gemvx::kernel<(bool)0, P<float>>(P<float>)"
    kinds = {
        ("bmm_Bfloat16_E4m3E4m3_Fp32_t128x8x128u2_s8_sm100f", None): "matmul",
        (
            "void multimem_all_reduce_kernel<c10::BFloat16, 16>(c10::BFloat16*, unsigned long)",
            None,
        ): "communication",
        ("some_future_kernel", "symm_mem::two_shot_all_reduce_"): "communication",
        ("another_future_kernel", "aten::_scaled_mm"): "matmul",
        ("a_third_kernel", "_C::cutlass_scaled_mm"): "matmul",
        (gemv, None): "matmul",
    }
    rows = {row["kernel"]: row for row in view(trace_of(tmp_path, kinds), "kernels")}
    assert {name: row["kind"] for name, row in rows.items()} == {
        name: kind for (name, _), kind in kinds.items()
    }
    assert rows[gemv]["label"] == "kernel"


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
@pytest.mark.parametrize("line", [b"\n", b"a\n"])
def test_endless_repetition_is_refused(tmp_path, pack, line):
    (tmp_path / "log").write_bytes(pack(line * 10**7) * 100)
    assert "250 times its size" in cli("import", "log", cwd=tmp_path, status=2).stderr


def test_an_endless_name_is_refused(tmp_path):
    assert len(view(trace_of(tmp_path, [("k" * 100_000, None)]), "kernels")) == 1
    assert "256 kB" in cli("show", trace_of(tmp_path, [("k" * 300_000, None)]), status=2).stderr


def test_a_run_in_wal_mode_in_a_read_only_folder_is_not_called_damaged(tmp_path):
    run = shutil.copy(SAMPLE, tmp_path)
    with closing(sqlite3.connect(run)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    tmp_path.chmod(0o555)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run([*as_anyone, *COMMAND, "show", run], capture_output=True, text=True, check=False)
    tmp_path.chmod(0o755)
    assert (done.returncode, "WAL mode" in done.stderr, "damaged" in done.stderr) == (2, True, False)
    assert view(run) == view(SAMPLE)


def test_a_run_that_lacks_a_regions_sweep_names_it(tmp_path):
    sweep = next(row["sweep"] for row in view(SAMPLE, "sweeps") if row["region"])
    run = edited(SAMPLE, tmp_path, f"DELETE FROM sweeps WHERE name = '{sweep}'")
    assert f"'{sweep}', which it lacks" in cli("show", run, "sweeps", status=2).stderr


def test_a_sweep_is_shown_without_its_region(tmp_path):
    region = next(row["region"] for row in view(SAMPLE, "sweeps") if row["region"])
    run = edited(SAMPLE, tmp_path, f"DELETE FROM regions WHERE id = '{region}'")
    assert len(view(run, "sweeps", region=region)) == len(view(SAMPLE, "sweeps", region=region))
    cli("report", run, "-o", tmp_path / "report.html")


def test_a_kernel_is_not_given_the_bytes_that_a_fill_within_its_op_writes():
    kernels = view(ROOT / "tests/data/import/h100_planted_sync.json.gz", "kernels")
    assert [row["bytes"] for row in kernels if row["op"] == "aten::nll_loss_backward"] == [None]
    assert max(row["gb_per_s"] or 0 for row in kernels) < 2 * 3352  # The cache can beat the H100's memory.
