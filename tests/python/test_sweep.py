"""The copy sweep, a region's sweep and `fusescope.sweep`, for real on the CPU."""

import csv
import shutil
from xml.etree import ElementTree

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CPU_ONLY, SAMPLE, cli, view

import fusescope
from fusescope import sampling
from fusescope.worker.copy_job import check_copy, seeded
from fusescope.worker.copy_providers import copy_workload

CPU_COPIES = ["torch", "memcpy", "scalar", "vectorized"]
KEYS = {"sweep", "series", "cache", "x", "value", "low", "high", "unit", "status"}


def test_the_copy_sweep_times_every_provider_and_skips_what_does_not_fit(tmp_path):
    options = ["--sizes", "2^12,4099,2^20,2^44", "--cache", "both", "--save", "saved"]
    done = cli("sweep", "copy", *options, cwd=tmp_path, **CPU_ONLY)
    points = view(tmp_path / "copy.fusescope", "sweeps")
    assert {(p["series"], p["cache"], p["x"]) for p in points} == {
        (series, cache, x)
        for series in CPU_COPIES
        for cache in ("cold", "warm")
        for x in (2**12, 4099, 2**20, 2**44)
    }
    for point in points:
        assert point.keys() >= KEYS
        if point["x"] == 2**44:
            assert point["status"].startswith("skipped: it needs about 70368.7 GB")
            assert point["value"] is None
        else:
            assert (point["status"], point["unit"], point["bytes"]) == ("ok", "GB/s", 4 * point["x"])
            assert point["low"] <= point["value"] <= point["high"]
            assert point["value"] == pytest.approx(point["bytes"] / point["device_us"] / 1000)
    assert "GB/s q0.2" in done.stdout

    with (tmp_path / "saved/copy-float16.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header[:3] == ["N", "torch, cold (GB/s)", "torch, warm (GB/s)"]
    assert [int(row[0]) for row in rows] == [2**12, 4099, 2**20, 2**44]
    assert "vectorized, warm" in "".join(
        ElementTree.parse(tmp_path / "saved/copy-float16.svg").getroot().itertext()
    )
    assert 'class="picture sweep-plot"' in (tmp_path / "saved/report.html").read_text()

    assert "--force" in cli("sweep", "copy", cwd=tmp_path, status=2).stderr
    cli("sweep", "copy", "--add", "--sizes", "1", "--providers", "memcpy", cwd=tmp_path, **CPU_ONLY)
    assert len(view(tmp_path / "copy.fusescope", "sweeps", sweep="copy float16")) == len(points)
    assert len(view(tmp_path / "copy.fusescope", "sweeps", sweep="copy float16 (2)")) == 1


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(CPU_COPIES),
    st.sampled_from([torch.float16, torch.int32, torch.int64]),
    st.integers(1, 200),
    st.integers(0, 17),
    st.integers(0, 17),
)
def test_copies_are_right_at_any_length_and_alignment(provider, dtype, length, source_start, start):
    source = seeded(length + source_start, dtype, torch.device("cpu"))[source_start:]
    guarded = source.new_empty(start + length + 64)[start:]
    assert check_copy(copy_workload(provider, guarded[:length], source), guarded, source) == "ok"


@pytest.mark.parametrize(("written", "reason"), [(9, "differs"), (11, "past the end")])
def test_a_wrong_copy_is_caught(written, reason):
    values = seeded(20, torch.float32, torch.device("cpu"))
    guarded = torch.empty(20)
    assert reason in check_copy(
        sampling.Workload(lambda: guarded[:written].copy_(values[:written])), guarded, values[:10]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["copy", "--dtype", "half"], "float16, float32, bfloat16, int32, int64"),
        (["copy", "--providers", "triton"], "torch, memcpy, scalar, vectorized"),
        (["copy", "--sizes", ""], "it is empty. Write sizes (1000, 2^20"),
        (["copy", "--sizes", "2^12..x"], "doubling ranges"),
        (["copy", "--cache", "hot"], "cold, warm or both"),
        (["copy", "--device", "cuda"], "--device cpu"),
        (["copy", "--dim", "1"], "sweep RUN REGION"),
        ([SAMPLE], "sweep RUN REGION"),
        ([SAMPLE, "zz", "--dim", "0", "--sizes", "8"], "No region id"),
    ],
)
def test_bad_usage_names_the_valid_forms(tmp_path, arguments, message):
    assert message in cli("sweep", *arguments, cwd=tmp_path, status=2, **CPU_ONLY).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_region_is_compiled_and_checked_afresh_at_each_size(decoder, tmp_path):
    run = shutil.copy(decoder, tmp_path)
    gate = next(row for row in view(run) if "silu" in row["ops"] and row["direction"] == "forward")
    listed = cli("sweep", run, gate["region"]).stdout
    assert "--dim 1  length 384" in listed
    assert listed in cli("sweep", run, gate["region"], "--dim", "9", "--sizes", "8", status=2).stderr

    cli("sweep", run, gate["region"], "--dim", "1", "--sizes", "768,33,1,2^40")
    points = {(p["series"], p["x"]): p for p in view(run, "sweeps", region=gate["region"])}
    for series in ("inductor", "eager"):
        for x in (33, 768):
            assert (points[series, x]["status"], points[series, x]["bytes"]) == (
                "ok",
                gate["bytes"] * x // 384,
            )
        assert "broadcasts" in points[series, 1]["status"]
        assert points[series, 2**40]["status"].startswith("skipped")
    assert (points["inductor", 33]["kernels"], points["inductor", 33]["schedulers"]) == (1, ["cpp"])
    assert len(view(run)) == len(view(decoder))


def test_functions_are_swept_over_several_axes(tmp_path, capsys):
    def fails_when_large(x):
        if len(x) > 100:
            raise ValueError("too large")
        return x.add_(1)

    run = fusescope.sweep(
        [torch.neg, fails_when_large],
        lambda n, dtype: torch.ones(n, dtype=dtype),
        bytes=lambda n, dtype: 2 * n * dtype.itemsize,
        cache="warm",
        save=tmp_path,
        n="64..128",
        dtype=[torch.float32, torch.int64],
    )
    found = {(p["sweep"], p["series"], p["x"]): (p["status"], p["bytes"]) for p in run.view("sweeps")}
    assert len(found) == 8
    assert found["sweep, dtype=torch.int64", "neg", 128] == ("ok", 2048)
    assert found["sweep, dtype=torch.float32", "fails_when_large", 64] == ("ok", 512)
    assert found["sweep, dtype=torch.float32", "fails_when_large", 128][0] == "failed: ValueError: too large"
    assert "fails_when_large" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.svg"))) == 2


@pytest.mark.parametrize("axes", [{}, {"n": []}, {"n": ["a"]}, {"n": "2^"}, {"n": [1], "cache": "hot"}])
def test_bad_axes_are_refused_before_anything_runs(axes):
    with pytest.raises(fusescope.InputError):
        fusescope.sweep(torch.neg, pytest.fail, **axes)


def compiled_sizes_by_call(sizes):
    """Pitfalls 11 to 13: for each size that ran, the sizes that its code was compiled for."""
    ran = {}

    def backend(module, inputs):
        made_for = [value.shape[0] if isinstance(value, torch.Tensor) else "any" for value in inputs]

        def run(*args):
            ran.setdefault(len(args[-1]), set()).update(made_for)
            return module(*args)

        return run

    compiled = torch.compile(lambda x: x.sin(), backend=backend)
    run = fusescope.sweep(compiled, lambda n: torch.ones(n), cache="warm", quiet=True, n=sizes)
    assert {(point["status"], point["unit"]) for point in run.view("sweeps")} == {("ok", "us")}
    return ran


def test_each_size_runs_code_compiled_for_it_alone_in_any_order():
    sizes = list(range(2, 22))
    upwards = compiled_sizes_by_call(sizes)
    assert upwards == {size: {size} for size in sizes}
    assert compiled_sizes_by_call(sizes[::-1]) == upwards
    assert compiled_sizes_by_call([21]) == {21: upwards[21]}
