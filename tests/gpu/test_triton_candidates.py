"""`--configs` on Triton's own launchers."""

import torch

from fusescope import native
from fusescope.regions import aten
from fusescope.regions.settings import current_settings
from fusescope.worker.bench import RegionBench
from fusescope.worker.inductor import config_text


def miscompiled(launcher):
    def launch(*args, **kwargs):
        launcher(*args, **kwargs)
        [*_, result] = filter(torch.is_tensor, args)
        result.zero_()

    vars(launch).update(vars(launcher))
    return launch


def test_a_candidate_with_wrong_values_is_named_and_not_timed():
    x = torch.rand(2**20, device="cuda")
    definition = aten.describe_function(lambda x: x.sin() + 2, [x], aten.input_names(1))
    definition["settings"] = current_settings()
    bench = RegionBench(native.call("finish_region", definition=definition, lines=[]) | {"origin": "fx"})
    bench.compile(["inductor"])

    def timed_candidates():
        run = bench.time(["inductor"], configs=True)
        [measurement] = run["measurements"]
        assert (measurement["status"], measurement["checked"]) == ("ok", True)
        return [row["kernel"]["config"] for row in measurement["candidates"]], run["problems"]

    [*kept, loser], problems = timed_candidates()
    assert problems == []

    [candidates] = bench._compiled["inductor"].candidates.values()
    candidates[:] = [miscompiled(each) if config_text(each) == loser else each for each in candidates]
    timed, [problem] = timed_candidates()
    assert timed == kept
    assert f"is not timed with {loser}: " in problem["message"]
