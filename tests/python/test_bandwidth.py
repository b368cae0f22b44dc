"""Bytes and bandwidth of regions and kernels, on the CPU and on a GPU."""

import pytest
import torch
from support import ROOT, assert_all_measured, record

import fusescope

pytestmark = pytest.mark.all_cores  # So that some kernels are compiled for, and timed on, several threads
SCRIPT = ROOT / "tests/workloads/bandwidth_cases.py"
MB = 1_000_000
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


class Cases:
    def __init__(self, path, device):
        self.run = fusescope.open(path)
        self.device = device

    def regions(self, comment):
        lines = enumerate(SCRIPT.read_text().splitlines(), 1)
        [place] = [f"{SCRIPT.name}:{number}" for number, text in lines if text.endswith(f"# {comment}")]
        found = [row for row in self.run.view() if row["source"] == place]
        return sorted(found, key=lambda row: row["bytes"])

    def region(self, comment):
        [region] = self.regions(comment)
        return region

    def rows(self, view, region, **wanted):
        wanted["region"] = region["region"]
        return [row for row in self.run.view(view) if all(row[key] == value for key, value in wanted.items())]


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def cases(request, tmp_path_factory):
    options = ["--regions", "fx", "--counters", "--configs", "--all-sizes", "--steps", "9"]
    folder = tmp_path_factory.mktemp("cases")
    return Cases(record(folder, *options, SCRIPT, request.param, TORCHINDUCTOR_VEC_ISA_OK="1"), request.param)


def test_every_case_is_measured_and_checked(cases):
    assert_all_measured(cases.run.path, ["inductor", "eager"])
    assert all(row["checked"] for row in cases.run.view("timings"))


def test_every_kernel_has_a_time_and_a_bandwidth(cases):
    kernels = cases.run.view("kernels")
    for row in kernels:
        assert min(row[key] for key in ("median_us", "bytes", "gb_per_s", "peak_percent", "copy_percent")) > 0
        assert row["gb_per_s"] == pytest.approx(row["bytes"] / row["median_us"] / 1000)
    launched = [row for row in kernels if cases.device == "cuda" and not row["kernel"].startswith("Mem")]
    for row in launched:
        assert None not in [row[key] for key in ("registers", "spills", "shared_bytes", "grid", "block")]


@pytest.mark.parametrize(
    ("comment", "expected_bytes"),
    [
        ("square", 8 * MB),
        ("sin and cos", 8 * MB),
        ("a tenth", 800_000),
        ("in place", 8 * MB),
        ("slice in place", 800_000),
        ("expanded row", 2 * 4096 * 256 * 4 + 256 * 4),
    ],
)
def test_inductor_makes_one_kernel_with_the_regions_bytes(cases, comment, expected_bytes):
    region = cases.region(comment)
    [kernel] = cases.rows("kernels", region, provider="inductor")
    assert (region["bytes"], kernel["bytes"], kernel["low_bytes"]) == (expected_bytes,) * 3


def test_intermediates_count_for_kernels_but_not_for_the_region(cases):
    region = cases.region("sin and cos")
    assert {row["bytes"] for row in cases.rows("timings", region)} == {8 * MB}
    assert [row["bytes"] for row in cases.rows("kernels", region, provider="eager")] == [
        8 * MB,
        8 * MB,
        12 * MB,
    ]


def test_a_pad_is_a_fill_and_a_copy_on_a_gpu(cases):
    region = cases.region("pad")
    by_kernel = [row["bytes"] for row in cases.rows("kernels", region, provider="eager")]
    assert (region["bytes"], by_kernel) == (
        12 * MB,
        [8 * MB, 8 * MB] if cases.device == "cuda" else [12 * MB],
    )


def test_an_update_in_place_is_one_read_and_one_write(cases):
    region = cases.region("in place")
    traffic = [
        (row["tensor"], row["access"], row["bytes"]) for row in cases.rows("traffic", region, provider=None)
    ]
    assert traffic == [("x0", "read", 4 * MB), ("x0", "write", 4 * MB)]
    assert len(cases.rows("kernels", region, provider="eager")) == 1


def test_a_gather_has_a_range_and_its_indices_are_restored_outside_the_time(cases):
    region = cases.region("rising indices")
    [table] = [
        row for row in cases.rows("traffic", region, provider=None) if "float32[1000, 64]" in row["layout"]
    ]
    assert (table["low_bytes"], table["bytes"]) == (4, 100 * 64 * 4)
    assert [row["count"] for row in cases.rows("kernels", region, provider="eager")] == [1, 1]
    assert not any("Memcpy" in row["kernel"] for row in cases.rows("kernels", region))


def test_a_scatter_is_charged_for_its_rows_only(cases):
    region = cases.region("scatter")
    assert {row["bytes"] for row in [region, *cases.rows("kernels", region)]} == {2 * 10 * 64 * 4 + 10 * 8}


def test_only_a_buffer_that_fits_the_cache_may_pass_the_peak(cases):
    small, large = cases.regions("fill")
    for row in cases.rows("timings", small) + cases.rows("timings", large):
        assert (row["peak_percent"] > 100) == ("above peak" in (row["note"] or ""))
    if cases.device == "cuda":
        assert all(row["peak_percent"] < 100 for row in cases.rows("timings", large))
    else:
        assert all("too small" in row["note"] for row in cases.rows("timings", small))


def test_counters_are_measured_or_their_absence_is_explained(cases):
    large = cases.regions("fill")[1]
    refusals = [row["message"] for row in cases.run.view("problems") if row["kind"] == "counters"]
    for kernel in cases.rows("kernels", large):
        assert kernel["gb_per_s"] > 0
        assert kernel["measured_bytes"] == (None if refusals else pytest.approx(kernel["bytes"], rel=0.03))
    if cases.device == "cpu":
        assert refusals == ["Only modelled bytes are given, because hardware counters need an NVIDIA GPU."]


def test_configs_lists_every_candidate_and_marks_one(cases):
    if cases.device == "cpu":
        assert cases.run.view("configs") == []
        assert "configs" in [row["kind"] for row in cases.run.view("problems")]
        return
    assert "wrong values" not in [row["kind"] for row in cases.run.view("problems")]
    region = cases.region("sin and cos")
    candidates = cases.rows("configs", region)
    [kernel] = cases.rows("kernels", region, provider="inductor")
    assert [row["config"] for row in candidates if row["chosen"]] == [kernel["config"]]
    assert len({(row["grid"], row["block"]) for row in candidates}) == len(candidates) > 1
    assert all(row["median_us"] > 0 and row["bytes"] == 8 * MB for row in candidates)
