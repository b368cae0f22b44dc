"""Capture leaves a model, and torch, as it found them, and does no work twice."""

import sys

import forked
import pytest
import torch
from agents import capturing
from support import CASES
from torch import nn

import fusescope
from fusescope import availability
from fusescope.adapters import thunder
from fusescope.adapters.thunder_autocast import mend_thunders_autocast
from fusescope.regions.capture.backward_marks import with_marked_backward
from fusescope.regions.capture.session import Session
from fusescope.regions.graphs import exact_form, key_for_thunder
from fusescope.spool import Spool


def test_record_leaves_the_model_as_one_call_would():
    def outcome(call):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout())
        losses, cache = [], torch.zeros(4, 8)

        def step(x):
            cache.add_(x)
            losses.append(model(x).sin().sum())
            losses[-1].backward()

        call(step, torch.randn(4, 8))
        return model.state_dict(), model[0].weight.grad, cache, losses, torch.get_rng_state()

    def recorded(step, x):
        run = fusescope.record(step, x, providers=["eager"])
        assert run.view("timings")

    torch.testing.assert_close(outcome(recorded), outcome(lambda step, x: step(x)))


@pytest.mark.slow
def test_a_function_is_timed_under_each_compiler():
    run = fusescope.record(lambda x: x.sin() + 1, torch.randn(64, 64), providers=["eager"], whole_step=True)
    assert {row["provider"] for row in run.view("steps") if row["step_us"]} == {"eager", "inductor"}


def test_a_counter_on_the_module_invents_no_regions_or_failures(tmp_path):
    regions, problems = forked.captured(tmp_path, CASES / "recompiles.py")
    assert (len(regions), problems) == (4, [])


@pytest.mark.parametrize("closes_in_a_call", [False, True])
def test_closed_hooks_leave_nothing_behind(tmp_path, closes_in_a_call):
    def patched():
        optimizer, scaler = torch.optim.Optimizer, torch.amp.GradScaler
        return torch.compile, nn.Module.__call__, optimizer.__init__, scaler.step, list(sys.meta_path)

    before, files = patched(), set()
    with capturing(tmp_path, "fx") as hooks:
        function = torch.compile(lambda x: x.sin(), backend="eager")
        function(torch.ones(2))
        if closes_in_a_call:
            torch.compile(lambda: torch.compiler.disable(hooks.close)(), backend="eager")()
    assert patched() == before
    torch._dynamo.reset()
    function(torch.ones(2))
    sys.setprofile(lambda frame, *_: files.add(frame.f_globals.get("__name__", "")))
    function(torch.ones(2))
    sys.setprofile(None)
    assert not [name for name in files if name.startswith("fusescope")]


class LateConfig(nn.Linear):
    """Dynamo compiles it again at its second call, as it does transformers' classifiers."""

    task = None

    def forward(self, x):
        self.task = self.task or "regression"
        return super().forward(x).tanh()


def test_thunder_traces_equal_graphs_once(tmp_path, monkeypatch):
    pytest.importorskip("thunder")
    monkeypatch.setattr(availability, "thunder_failure", lambda _: None)
    splits, compile_graph = [], thunder.compile_graph
    monkeypatch.setattr(
        thunder, "compile_graph", lambda *args: splits.append(compile_graph(*args)) or splits[-1]
    )
    with capturing(tmp_path):
        model = LateConfig(8, 8)
        for _ in range(2):
            model(torch.rand(4, 8)).sum().backward()
    [split] = splits
    [jitted] = thunder.jitted_parts(split)
    assert (jitted._lc_cs.cache_misses, jitted._lc_cs.cache_hits) == (1, 1)
    assert not jitted._forward_fn.__code__.co_filename.endswith("second_order.py")


def test_inductors_options_make_no_other_graph_for_thunder():
    graphs = []
    torch.compile(lambda x: x.sin(), backend=lambda module, _: graphs.append(module) or module)(torch.ones(2))
    key = key_for_thunder(graphs[0], [])
    with torch._inductor.config.patch(max_autotune=True):
        assert key_for_thunder(graphs[0], []) == key


def test_only_graphs_that_are_alike_in_all_but_names_are_shared():
    def form_of(function, x):
        forms = []
        torch._dynamo.reset()
        torch.compile(function, backend=lambda module, _: forms.append(exact_form(module)) or module)(x)
        return forms[0]

    x = torch.rand(4, 4)
    form = form_of(lambda x: x[1:] * 2, x)
    assert form_of(lambda other: other[1:] * 2, x.clone()) == form
    assert form_of(lambda x: x[1:] * 2.0, x) != form
    for other in (x.T, x.double(), x[:3], x.clone().requires_grad_()):
        assert form_of(lambda x: x[1:] * 2, other) != form
    with torch.autocast("cpu"):
        assert form_of(lambda x: x[1:] * 2, x) != form


def test_a_part_of_a_thunder_trace_leaves_autocast_as_it_found_it():
    torchex = pytest.importorskip("thunder.executors.torchex")
    mend_thunders_autocast()
    with torch.autocast("cpu"):
        part = torchex.no_autocast(lambda: torch.is_autocast_enabled("cpu"))
        assert (part(), torch.is_autocast_enabled("cpu")) == (False, True)
    part()
    assert not torch.is_autocast_enabled("cpu")


def test_the_backward_of_an_eager_piece_counts_as_its_graphs():
    session = Session(Spool())
    session.is_marking = True
    x, weight = torch.ones(4, 4, requires_grad=True), torch.ones(4, 4, requires_grad=True)
    piece = with_marked_backward(session, lambda x: (torch.nn.functional.linear(x, weight),))
    loss = piece(x.sin())[0].exp().sum()
    with torch.profiler.profile() as profile:
        loss.backward()

    def is_marked(event):
        return event is not None and (event.name == "fusescope/" or is_marked(event.cpu_parent))

    found = {(own.name, is_marked(own)) for own in profile.events() if own.name in ("aten::mm", "aten::mul")}
    assert found == {("aten::mm", True), ("aten::mul", False)}
