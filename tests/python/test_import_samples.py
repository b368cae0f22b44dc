"""Other projects' real files, from ../shared/samples, against figures worked out apart from fusescope."""

import json
from collections import Counter

import pytest
from support import ROOT, cli, view

SAMPLES = ROOT.parent / "shared/samples"
if not SAMPLES.exists():
    pytest.skip(f"{SAMPLES} is absent, so other projects' files are not tried", allow_module_level=True)
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
EXPECTED = EXPECTED.get("files", EXPECTED)


def total(rows, key):
    return sum(row[key] or 0 for row in rows)


def check_kernels(run, expected):
    kernels = view(run, "kernels")
    assert total(kernels, "count") == expected.get("kernel_events", expected.get("launches"))
    assert total(kernels, "total_us") == pytest.approx(expected["kernel_total_us"], abs=1e-3)
    if expected["format"] != "nsys_sqlite":  # Its reference goes by short names.
        assert len({row["kernel"] for row in kernels}) == expected["distinct_kernel_names"]
        top = [row for row in kernels if row["kernel"] == expected["top_kernel"]]
        assert total(top, "count") == expected["top_kernel_count"]
        assert total(top, "total_us") == pytest.approx(expected["top_kernel_total_us"], abs=1e-3)


def check_nvfuser_dump(run, expected):
    segments = view(run, "segments")
    assert Counter(row["scheduler"] for row in segments) == expected["schedulers"]
    assert len({row["graph"] for row in segments}) == max(1, expected["dumps"])
    assert len(view(run, "edges")) == expected["edges"]
    if expected.get("group_ids"):
        assert [int(row["segment"]) for row in segments] == expected["group_ids"]


def check_nvfuser_prof(run, expected):
    host = view(run, "host")
    assert total([row for row in host if row["depth"] == 1], "count") == expected["fusions"]
    if "compile_ms_total" in expected:
        assert total(view(run, "host", scope="compile"), "total_us") == pytest.approx(
            1000 * expected["compile_ms_total"]
        )
    if "segment_kernel_ms_total" in expected:
        kernels = view(run, "kernels")
        assert total(kernels, "count") == expected["segments"]
        assert total(kernels, "total_us") == pytest.approx(1000 * expected["segment_kernel_ms_total"])
        assert expected.get("slowest_kernel") in {None, *(row["kernel"] for row in kernels)}


def check_nvfuser_trace(run, expected):
    for scope, figures in expected["scopes"].items():
        rows = view(run, "host", scope=scope)
        assert {key: total(rows, key) for key in figures} == figures


def check_inductor_bench(run, expected):
    kernels = view(run, "kernels")
    assert total(kernels, "count") == expected["measurements"]
    assert total(kernels, "total_us") == pytest.approx(1000 * expected["ms_total"])
    assert max(row["gb_per_s"] for row in kernels) == expected["max_gb_per_s"]


def check_triton_perf_report(run, expected):
    points = view(run, "sweeps")
    assert len(points) == expected["rows"] * len(expected["series"])
    assert (points[0]["x_name"], points[0]["x"], points[-1]["x"]) == (
        *expected["x_columns"],
        expected["first_x"],
        expected["last_x"],
    )
    assert {
        name: max(p["value"] for p in points if p["series"] == name) for name in expected["series"]
    } == expected["series_max"]
    assert points[0]["sweep"] == expected.get("title", points[0]["sweep"])


def check_nvbench(run, expected):
    points = view(run, "sweeps")
    assert len({point["sweep"] for point in points}) == expected["benchmarks"]
    assert len({(point["sweep"], point["series"], point["x"]) for point in points}) == expected["states"]
    assert sum(point["status"].startswith("skipped") for point in points) == expected["skipped_states"]
    assert total(points, "value") == pytest.approx(expected["cold_gpu_mean_sum_us"], abs=1e-3)


def check_pytest_benchmark(run, expected):
    points = view(run, "sweeps")
    assert len(points) == expected["benchmarks"]
    assert total(points, "value") == pytest.approx(1e6 * expected["mean_sum_s"])


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.startswith("nvfuser_repro")])
def test_counts_and_totals(tmp_path, name):
    run = tmp_path / "run.fusescope"
    cli("import", "-o", run, SAMPLES / name)
    expected = EXPECTED[name]
    globals().get(f"check_{name.partition('/')[0]}", check_kernels)(run, expected)
    assert bool(view(run, "problems", kind="damaged input")) == expected["truncated"]


def test_a_repro_script_is_no_known_format():
    assert (
        "known format" in cli("show", SAMPLES / "nvfuser_repro/h100_llama_mask_rope_norm.py", status=2).stderr
    )
