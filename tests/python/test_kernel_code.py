"""Real Triton kernels, compiled for an H100 but never launched, and a run in which one was."""

import gzip
import json
import runpy
from types import SimpleNamespace

import pytest
import torch
from support import ROOT, SAMPLE, cli, edited, view

from fusescope import native
from fusescope.adapters import compiled_code

triton = pytest.importorskip("triton")

KERNELS = runpy.run_path(ROOT / "tests/workloads/flawed_kernels.py")
H100 = {"count": 132, "threads": 2048, "blocks": 32, "registers": 65536, "shared_bytes": 233472}


@pytest.fixture
def launch(monkeypatch):
    """Gives the launch of one of KERNELS as the tracer would see it, with its code."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import CompiledKernel

    launches = []

    def run(kernel, *grid):
        sizes = {"grid": ", ".join(map(str, grid[:3])), "block": f"{32 * kernel.metadata.num_warps}, 1, 1"}
        launches.append({"name": kernel.name, "kind": "kernel", "hash": kernel.hash} | sizes)

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(CompiledKernel, "run", run)
    monkeypatch.setattr(CompiledKernel, "launch_metadata", lambda *_: None)

    def launch(name):
        values = torch.empty(8, 1024, 5632, dtype=torch.bfloat16, device="meta")
        with compiled_code.triton_launches() as compiled:
            KERNELS[name](values, values)
        return launches.pop(), compiled

    return launch


def measurement_of(provider):
    return f"(SELECT id FROM measurements WHERE region LIKE 'fea4%' AND provider = '{provider}')"


def as_kernel_of(provider, kernel, compiled):
    """Puts it in the place of that provider's one kernel in the sample's region."""
    [joined] = native.call("joined_kernels", graph=None, kernels=[kernel], compiled=compiled)["kernels"]
    cells = {"grid": kernel["grid"], "block": kernel["block"], "warp": json.dumps(joined["warp"])}
    changes = ", ".join(f"{column} = '{value}'" for column, value in cells.items())
    return f"UPDATE kernels SET {changes} WHERE measurement = {measurement_of(provider)}"


def test_each_planted_flaw_is_the_first_cause(launch, tmp_path):
    current = tmp_path / "current.fusescope"
    cli("import", SAMPLE, "-o", current)
    slow_series = f"(SELECT id FROM series WHERE measurement = {measurement_of('nvfuser')})"
    common = [
        f"UPDATE devices SET multiprocessors = '{json.dumps(H100)}'",
        f"UPDATE samples SET duration_ns = 3 * duration_ns WHERE series IN {slow_series}",
        "DELETE FROM kernel_totals",
        as_kernel_of("inductor", *launch("healthy")),
    ]
    found = {}
    for name in ("healthy", *KERNELS["FLAWS"]):
        (folder := tmp_path / name).mkdir()
        run = edited(current, folder, *common, as_kernel_of("nvfuser", *launch(name)))
        [row] = [row for row in view(run, "causes", basis="device") if row["region"].startswith("fea4")]
        found[name] = next(iter(row["flaws"]), None)
    assert found == {"healthy": None} | KERNELS["FLAWS"]


def test_a_launchers_code_is_found_in_tritons_cache(launch):
    from torch._inductor.runtime.runtime_utils import triton_hash_to_path_key

    kernel, _ = launch("healthy")
    compiled = compiled_code.code_of_launchers(
        [SimpleNamespace(cache_hash=triton_hash_to_path_key(kernel["hash"]))]
    )
    graph = {"segments": [{"id": "0"}]}
    joined = native.call(
        "joined_kernels", graph=graph, kernels=[kernel | {"segment": "0"}], compiled=compiled
    )
    [segment] = joined["graph"]["segments"]
    assert "ld.global.v4.b32" in segment["ptx"]
    assert "LDG.E.128" in segment["sass"]
    assert str(ROOT) not in segment["ptx"] + segment["sass"]
    assert joined["kernels"][0]["warp"]["access_bytes"] == 3 * 16


def test_diff_prints_the_lines_of_code_that_changed(tmp_path):
    run = edited(SAMPLE, tmp_path, "UPDATE segments SET code = replace(code, 'libdevice.exp', 'fast_exp')")
    done = cli("diff", SAMPLE, run, "--code", "source")
    changed = [line for line in done.stdout.splitlines() if line[0] == "+" and not line.startswith("+++")]
    assert changed
    assert all("fast_exp" in line for line in changed)
    run = edited(SAMPLE, tmp_path, "UPDATE segments SET sass = NULL")
    assert "no region whose sass both hold" in cli("diff", SAMPLE, run, "--code", "sass", status=2).stderr


def test_a_run_from_an_h200_gives_its_flaw_and_both_compilers_code(tmp_path):
    run = tmp_path / "run"
    run.write_bytes(gzip.decompress((ROOT / "tests/data/runs/uncoalesced_h200.fusescope.gz").read_bytes()))
    [row] = view(run, "causes", basis="device")
    assert (row["loser"], row["flaws"][0]) == ("mine", KERNELS["FLAWS"]["uncoalesced"])
    assert "a warp touches 16.0 times" in view(run)[0]["cause"]
    forms = {(own["provider"], own["form"]) for own in view(run, "code")}
    assert forms == {("nvfuser", "source"), *(("inductor", form) for form in ("source", "ptx", "sass"))}
