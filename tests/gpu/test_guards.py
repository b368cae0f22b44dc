"""The drawn trainings of tests/python/test_late_changes.py, under the switches that need a GPU."""

import forked
import pytest
from support import LATE_CHANGES

GRAPHED = [
    "compile",
    "cuda graphs",
    "constant mask",
    "fused optimizer",
    "one-pass optimizer",
    "combined kernels",
]
EAGER = {"channels_last": "on", "cudnn autotuner": "on", "fused optimizer": "on", "loader workers": "2"}
LAYERS = ["compiled layers", "compiled clipping"]
SEEDS_FOR_ALL_CHANGES = 8
EXACT = {"NVIDIA_TF32_OVERRIDE": "0"}  # Convolutions would round by their layout.


def assert_trains_alike(folder, seed, dtype, plan, tolerance, **variables):
    command = LATE_CHANGES, seed, "cuda", dtype
    forked.run(folder / "plain", *command, **variables)
    done = forked.run(folder / "planned", *command, plan=plan, generates_code=True, **variables)
    print(done.stdout, done.stderr)
    # nvFuser 0.2.36 cannot schedule the backward of two of these models, which then have to go on eagerly.
    assert all("Fuser/csrc" in line for line in done.stderr.splitlines() if "failed" in line)
    forked.assert_same_files(folder / "plain", folder / "planned", tolerance)
    return done.stdout


@pytest.mark.parametrize("seed", range(2 * SEEDS_FOR_ALL_CHANGES))
def test_under_cuda_graphs(tmp_path, seed):
    """In float64 a fault stands out from rounding. Gradient scalers and fused attention need float32."""
    dtype, tolerance = ("float64", 1e-6) if seed < SEEDS_FOR_ALL_CHANGES else ("float32", 5e-3)
    said = assert_trains_alike(tmp_path, seed, dtype, GRAPHED, tolerance, **EXACT)
    assert "CUDA graphs were replayed" in said


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_under_eager_graphs(tmp_path, seed):
    said = assert_trains_alike(tmp_path, seed, "float64", ["eager graphs", "fused optimizer"], 1e-6)
    assert "CUDA graphs were replayed" in said


@pytest.mark.parametrize("compiler", ["eager", "aot_eager", "inductor"])
def test_replays_give_what_plain_calls_give(tmp_path, compiler):
    forked.run(tmp_path, LATE_CHANGES.with_name("replay_cases.py"), "cuda", compiler, 40, generates_code=True)


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_under_the_switches_for_eager_code(tmp_path, seed):
    assert_trains_alike(tmp_path, seed, "float64", EAGER | {"attention backend": "efficient"}, 1e-6)


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_under_compiled_layers(tmp_path, seed):
    assert_trains_alike(tmp_path, seed, "float64", LAYERS, 1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "float16"])
def test_one_pass_gives_torchs_values(tmp_path, dtype):
    done = forked.run(tmp_path, LATE_CHANGES.with_name("one_pass_cases.py"), "cuda", dtype)
    assert done.stdout.startswith("plain: 3\n")


@pytest.mark.parametrize("switch", ["thunder", "max-autotune"])
@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_under_other_compilers(request, tmp_path, seed, switch):
    if switch == "thunder":
        request.getfixturevalue("nvfuser")
    assert_trains_alike(tmp_path, seed, "float64", ["compile", switch], 1e-6)


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_under_lower_precision(tmp_path, seed):
    """Values move with bfloat16's rounding. The order of data, and the form of what is saved, must not."""
    assert_trains_alike(tmp_path, seed, "float32", ["autocast", "tf32", "fused optimizer"], 0.2)
