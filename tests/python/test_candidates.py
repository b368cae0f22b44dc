"""`--configs` with a miscompiled candidate. Triton needs a GPU, so a C++ kernel is dressed as a tuned one."""

import functools
from types import SimpleNamespace

import pytest
import torch

from fusescope import native
from fusescope.regions import aten
from fusescope.regions.settings import current_settings
from fusescope.worker.bench import RegionBench


def launcher(block, run):
    made = functools.partial(run)
    made.config = SimpleNamespace(kwargs={"XBLOCK": block}, num_warps=4, num_stages=1)
    return made


class TunedKernel:
    def __init__(self, chosen):
        self.launchers = [chosen]

    def __call__(self, *args):
        self.launchers[0](*args)


class CachingKernel(TunedKernel):
    """As in torch 2.16."""

    _cached_launcher = None

    def __call__(self, *args):
        self._cached_launcher = self._cached_launcher or self.launchers[0]
        self._cached_launcher(*args)


class DeafKernel(TunedKernel):
    """As a later torch might be."""

    def __call__(self, *args):
        vars(self).setdefault("shortcut", self.launchers[0])(*args)


def time_candidates_of(kernel_type, monkeypatch):
    # The real rows are made of a GPU's kernel records.
    monkeypatch.setattr(
        "fusescope.worker.candidates._rows", lambda _, __, timed, chosen: [(timed.config.kwargs, chosen)]
    )
    definition = aten.describe_function(lambda x: x.sin() + 2, [torch.rand(64)], aten.input_names(1))
    definition["settings"] = current_settings()
    bench = RegionBench(native.call("finish_region", definition=definition, lines=[]) | {"origin": "fx"})
    bench.compile(["inductor"])
    provider = bench._compiled["inductor"]
    [(name, real)] = provider.log.kernels().items()
    candidates = [launcher(1, real), launcher(2, lambda _, result: result.zero_()), launcher(4, real)]
    provider.candidates[name] = candidates
    setattr(provider.log.module, name, kernel_type(candidates[0]))
    return name, bench.time(["inductor"], configs=True)


def test_a_candidate_that_torch_does_not_run_is_refused(monkeypatch):
    _, run = time_candidates_of(DeafKernel, monkeypatch)
    assert run["measurements"][0]["candidates"] == [({"XBLOCK": 1}, True)]
    assert ["ran another in its place" in problem["message"] for problem in run["problems"]] == [True, True]


@pytest.mark.parametrize("kernel_type", [TunedKernel, CachingKernel])
def test_a_candidate_with_wrong_values_is_named_and_not_timed(kernel_type, monkeypatch):
    name, run = time_candidates_of(kernel_type, monkeypatch)
    [measurement] = run["measurements"]
    assert (measurement["status"], measurement["checked"]) == ("ok", True)
    assert measurement["candidates"] == [({"XBLOCK": 1}, True), ({"XBLOCK": 4}, False)]
    [problem] = run["problems"]
    assert problem["kind"] == "wrong values"
    assert f"{name} is not timed with XBLOCK=2, num_warps=4, num_stages=1: 64 of 64" in problem["message"]
