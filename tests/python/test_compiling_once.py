"""Capture, the whole step and the real step share what they have compiled."""

import contextlib
import json

import pytest
import torch
from support import CPU_ONLY, cli, view, write_script
from torch import nn

from fusescope import availability
from fusescope.adapters import nvfuser, thunder
from fusescope.capture import step_providers
from fusescope.regions.capture.hooks import Hooks
from fusescope.regions.capture.session import Session
from fusescope.regions.capture.thunder_graphs import exact_form


class LateConfig(nn.Linear):
    """Dynamo compiles it again at its second call, as it does transformers' classifiers."""

    task = None

    def forward(self, x):
        self.task = self.task or "regression"
        return super().forward(x).tanh()


def test_thunder_traces_a_graph_once_for_capture_and_the_whole_step(tmp_path, monkeypatch):
    pytest.importorskip("thunder")
    providers = {name: step_providers.provider_named(name) for name in ("eager", "thunder")}
    providers["thunder"] = providers["thunder"]._replace(needs_gpu=False)
    monkeypatch.setattr(step_providers, "all_providers", lambda: providers)
    monkeypatch.setattr(availability, "thunder_failure", lambda _: None)
    monkeypatch.setattr(nvfuser, "sharing_kernels", contextlib.nullcontext)
    splits, compile_graph = [], thunder.compile_graph
    monkeypatch.setattr(
        thunder, "compile_graph", lambda *args: splits.append(compile_graph(*args)) or splits[-1]
    )
    session = Session(str(tmp_path), whole_step=True)
    session.origins.add("thunder")  # Without a GPU it makes no regions.
    torch._dynamo.reset()
    with Hooks(session):
        model = LateConfig(8, 8)
        for _ in range(2):
            model(torch.rand(4, 8)).sum().backward()
        session.conclude()

    messages = map(json.loads, next(tmp_path.glob("*.jsonl")).read_text().splitlines())
    profiles = {own["profile"]["name"]: own["profile"] for own in messages if own["event"] == "profile"}
    assert profiles["step thunder"]["steps_ns"]
    [split] = splits
    [jitted] = thunder.jitted_parts(split)
    assert (jitted._lc_cs.cache_misses, jitted._lc_cs.cache_hits > 8) == (1, True)
    assert not jitted._forward_fn.__code__.co_filename.endswith("second_order.py")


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


def test_the_real_step_takes_inductors_graphs_from_the_whole_step(tmp_path):
    source = """
        import torch
        class Model(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = torch.nn.Linear(8, 8, bias=False)
            def forward(self, x):
                return self.inner(x).relu()
        model = torch.compile(Model())
        optimizer = torch.optim.SGD(model.parameters())
        while True:
            model(torch.ones(4, 8)).sum().backward()
            print("hits", torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
            optimizer.step()
    """
    cold = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"), "TORCHINDUCTOR_VEC_ISA_OK": "1"}
    script = write_script(tmp_path, source)
    done = cli("record", "--providers", "eager", script, cwd=tmp_path, **CPU_ONLY, **cold)
    assert "hits 2" in done.stderr  # Forward and backward
    assert view(tmp_path / "script.fusescope", "modules", module="inner")[0]["backward_us"] > 0
