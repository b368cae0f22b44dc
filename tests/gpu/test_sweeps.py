"""The copy kernels, and what the cache does to a sweep."""

import itertools

import pytest
import torch

import fusescope
from fusescope.worker.copy_job import check_copy, seeded
from fusescope.worker.copy_providers import copy_workload

PROVIDERS = ["torch", "triton", "cuda", "cuda-vectorized"]


def status_of(provider, dtype, length, source_start=0, start=0):
    source = seeded(length + source_start, dtype, torch.device("cuda"))[source_start:]
    guarded = source.new_empty(start + length + 64)[start:]
    return check_copy(copy_workload(provider, guarded[:length], source), guarded, source)


@pytest.mark.parametrize("provider", PROVIDERS[2:])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int64])
def test_our_kernels_are_right_at_every_length_and_alignment(provider, dtype):
    lengths = [*range(1, 26), 2047, 2048, 2049, 4099, 100_003]
    for case in itertools.product(lengths, [0, 1, 2, 4, 7], [0, 1, 3, 4, 7]):
        assert status_of(provider, dtype, *case) == "ok", case


@pytest.mark.parametrize("provider", PROVIDERS)
def test_copies_are_right_past_two_to_the_32_elements(provider):
    if torch.cuda.mem_get_info()[0] < 20e9:
        pytest.skip("needs 20 GB of GPU memory")
    assert status_of(provider, torch.float16, 2**32 + 5, 1, 1) == "ok"
    torch.cuda.empty_cache()


def test_cold_and_warm_curves_of_a_norm_meet_above_l2():
    l2_bytes = torch.cuda.get_device_properties().L2_cache_size
    small, large, huge = (int(share * l2_bytes) // (8 * 1024) for share in (0.25, 32, 128))
    run = fusescope.sweep(
        {"norm": lambda x: torch.nn.functional.rms_norm(x, [1024])},
        lambda rows: torch.randn(rows, 1024, device="cuda"),
        cache="both",
        rows=[small, large, huge],
    )
    points = {(point["cache"], point["x"]): point for point in run.view("sweeps")}

    def warm_over_cold(rows, key):
        return points["warm", rows][key] / points["cold", rows][key]

    assert warm_over_cold(small, "device_us") < 0.9
    # At this size an H100 runs the kernel at one of two speeds, 6% apart, and a median may fall on either.
    assert warm_over_cold(large, "low_us") == pytest.approx(1, rel=0.03)
    assert warm_over_cold(huge, "device_us") == pytest.approx(1, rel=0.03)
