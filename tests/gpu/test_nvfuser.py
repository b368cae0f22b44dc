"""Thunder's regions and bare definitions, with real nvFuser."""

import pytest
import torch
from support import TWO_REGIONS, assert_all_measured, record, view, write_script

import fusescope

pytestmark = pytest.mark.usefixtures("nvfuser")
ALL = ("nvfuser", "inductor", "eager")


def two_regions(x):
    y = (x * x).sum()
    z = x @ x
    return z.sin() + y.cos()


def test_the_command_finds_two_regions(tmp_path):
    run = record(tmp_path, TWO_REGIONS)
    assert_all_measured(run, ALL)
    pairs = [(row["subject"], row["rival"], row["incumbent"]) for row in view(run)]
    assert pairs == [("nvfuser", "inductor", "inductor")] * 2
    assert all(row["checked"] for row in view(run, "timings"))


def test_compare_region_has_the_helpers_fields():
    import thunder

    jitted = thunder.jit(two_regions, nv_store_fusion_inputs=True)
    jitted(torch.randn(16, 16, device="cuda"))
    fusions = [symbol for symbol in thunder.last_traces(jitted)[-1].bound_symbols if symbol.sym.is_fusion]
    assert len(fusions) == 2
    for fusion in fusions:
        result = fusescope.compare_region(fusion)
        nvfuser_wall, inductor_wall, nvfuser_ms, inductor_ms, nvfuser_profile = result
        for wall, kernel_ms, profile in [
            (nvfuser_wall, nvfuser_ms, nvfuser_profile),
            (inductor_wall, inductor_ms, result.torch_compile_profiler_data),
        ]:
            assert isinstance(wall, torch.utils.benchmark.Measurement)
            assert 0 < kernel_ms / 1000 < wall.median
            assert profile.checked
            assert profile.percentage_peak_bandwith > 0
            assert sum(k.time_ms * k.launches for k in profile.kernel_profiles) == pytest.approx(
                kernel_ms, rel=0.1
            )
            assert all(kernel.percentage_peak_bandwidth > 0 for kernel in profile.kernel_profiles)
        assert "nvfuser_" in nvfuser_profile.kernel_profiles[0].name


@pytest.mark.parametrize("compiler", ["thunder.jit", "thunder.dynamo.thunderfx"])
def test_thunders_own_entry_points_with_dropout_and_updates(tmp_path, compiler):
    script = f"""
        import torch, thunder, thunder.dynamo
        model = torch.nn.Sequential(
            torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Dropout(0.5), torch.nn.Linear(64, 64),
            torch.nn.LayerNorm(64)).cuda()
        def count(total, x):
            total.add_(x.detach() * 2)
            return total.sin()
        model, count = {compiler}(model), {compiler}(count)
        x, total = torch.randn(32, 64, device="cuda"), torch.zeros(32, 64, device="cuda")
        while True:
            y = model(x)
            y.sum().backward()
            count(total, x)
    """
    run = record(tmp_path, write_script(tmp_path, script))
    assert_all_measured(run, ALL)
    regions = view(run)
    assert {(row["incumbent"], row["calls"]) for row in regions} == {("nvfuser", 1)}
    assert {row["direction"] for row in regions} == {"forward", "backward"}
    assert any("copy" in row["ops"] for row in regions)
    random = {row["region"] for row in regions if "uniform" in row["ops"]}
    assert random
    assert {row["region"] for row in view(run, "timings", checked=False)} <= random


DEFINITION = """
    import torch
    from nvfuser_direct import DataType, FusionDefinition
    with FusionDefinition() as fd:
        x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
        scale = fd.define_scalar(None, dtype=DataType.Double)
        fd.add_output(fd.ops.sum(fd.ops.mul(x, scale), dims=[1]))
    def reference(x, scale):
        return (x * scale).sum(1)
    fd.execute([torch.randn(1000, 1000, device="cuda"), 0.5])
"""


def test_a_bare_definition_is_timed_without_a_verdict(tmp_path):
    run = record(tmp_path, write_script(tmp_path, DEFINITION))
    assert_all_measured(run, ["nvfuser"])
    [region] = view(run)
    assert (region["origin"], region["verdict"], region["bytes"]) == ("nvfuser", None, 4_004_000)
    assert not any(row["checked"] for row in view(run, "timings"))


def test_a_reference_gives_a_definition_its_verdict(tmp_path):
    run = record(tmp_path, "--reference", "reference", write_script(tmp_path, DEFINITION))
    assert_all_measured(run, ALL)
    assert view(run)[0]["verdict"] is not None
    assert all(row["checked"] for row in view(run, "timings"))


@pytest.mark.parametrize("compiler", ["", "thunder.dynamo.thunderfx"])
def test_ops_outside_thunders_graphs_are_given_their_share(tmp_path, compiler):
    script = f"""
        import torch, thunder.dynamo
        sort = torch.compiler.disable(lambda x: x.sort().values)
        class Model(torch.nn.Linear):
            def forward(self, x):
                return sort(super().forward(x).sin()).cos()
        model = {compiler}(Model(1024, 1024).cuda())
        while True:
            model(torch.randn(256, 1024, device="cuda")).sum().backward()
    """
    run = record(tmp_path, "--providers", "eager", write_script(tmp_path, script), whole_step=True)
    assert {row["origin"] for row in view(run)} == {"thunder"}
    [problem] = view(run, "problems", kind="not captured")
    print(problem["message"])
    assert "The costliest: aten::sort" in problem["message"]
    assert "aten::addmm" not in problem["message"]
