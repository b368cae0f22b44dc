"""`fusescope.trace` and `trace --keep-going`, under which a real training goes on."""

import gc
import os
import sys

import nbclient
import nbformat
import pytest
import torch
from support import CPU_ONLY, SAMPLE, cli, view, write_script
from torch import nn

import fusescope
from fusescope.tracing import live


def training():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 16), nn.Dropout(), nn.Linear(16, 1))
    optimizer = torch.optim.AdamW(model.parameters())

    def train(steps, run=model):
        for _ in range(steps):
            run(torch.randn(8, 16)).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    return model, train


def test_it_works_again_and_again_and_changes_neither_the_training_nor_torch(tmp_path):
    def hooks():
        return nn.Module.__call__, torch.compile, torch.serialization._save, [*gc.callbacks], sys.gettrace()

    plain, train = training()
    train(85)
    model, train = training()
    train(5)
    before = hooks()
    for _ in range(2):
        with fusescope.trace(tmp_path / "run.fusescope") as traced:
            train(40)
        assert hooks() == before
        assert str(traced).startswith("The mean step takes")
        assert {row["module"] for row in traced.run.view("ops") if row["kind"] == "matmul"} == {"0", "2"}
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert os.listdir(tmp_path) == ["run.fusescope"]


def test_a_model_that_was_compiled_before_is_not_compiled_again(tmp_path):
    class Outer(nn.Sequential):
        def forward(self, x):
            return self[0](x).sin()

    model, train = training()
    graphs = []
    compiled = torch.compile(Outer(model), backend=lambda graph, _: graphs.append(graph) or graph)
    train(2, compiled)
    with fusescope.trace(tmp_path / "run") as traced:
        train(30, compiled)
    train(2, compiled)
    assert len(graphs) == 1
    assert traced.run.view("job")


def test_an_exception_passes_through_and_leaves_a_run(tmp_path):
    _, train = training()

    def fail_later():
        with fusescope.trace(tmp_path / "run"):
            train(20)
            raise KeyError

    with pytest.raises(KeyError):
        fail_later()
    assert view(tmp_path / "run", "job")


def test_only_an_earlier_trace_is_replaced(tmp_path):
    (path := tmp_path / "run").write_bytes(SAMPLE.read_bytes())
    with pytest.raises(fusescope.InputError, match="force=True"), fusescope.trace(path):
        pass
    with fusescope.trace(path, force=True) as traced:
        pass
    assert (traced.run, path.read_bytes()) == (None, SAMPLE.read_bytes())


def test_the_run_can_be_read_meanwhile_and_losing_its_folder_ends_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(live, "_FIRST_SAVE_S", 0)
    _, train = training()
    (folder := tmp_path / "runs").mkdir()
    with fusescope.trace(folder / "run"):
        train(80)
        assert view(folder / "run", "ops")
        folder.rename(tmp_path / "elsewhere")
        train(5)
    assert "could not be" in capsys.readouterr().err


def test_keep_going_leaves_the_writes_and_the_exit_status_to_the_script(tmp_path):
    source = """
        import sys, torch
        model = torch.nn.Linear(8, 8)
        optimizer = torch.optim.SGD(model.parameters())
        for step in range(300):
            model(torch.ones(8)).sum().backward()
            optimizer.step()
        torch.save(step, "last.pt")
        sys.exit(75)
    """
    script = write_script(tmp_path, source)
    cli("trace", "--keep-going", script, "--token", "CANARY", cwd=tmp_path, status=75, **CPU_ONLY)
    assert torch.load(tmp_path / "last.pt") == 299
    assert view(tmp_path / "script.fusescope", "job")[0]["last_step"] == 300
    assert b"CANARY" not in (tmp_path / "script.fusescope").read_bytes()


def test_a_notebook_shows_the_summary_with_its_plots(tmp_path):
    cells = [
        "import fusescope, torch\nmodel = torch.nn.Linear(8, 8)\n"
        "optimizer = torch.optim.SGD(model.parameters())",
        "with fusescope.trace('run.fusescope'):\n    for _ in range(40):\n"
        "        model(torch.ones(8)).sum().backward()\n        optimizer.step()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    nbclient.execute(notebook, cwd=tmp_path)
    [shown] = [own.data for own in notebook.cells[1].outputs if own.output_type == "display_data"]
    assert shown["text/plain"].startswith("The mean step takes")
    assert "&lt;svg" in shown["text/html"]
    assert view(tmp_path / "run.fusescope", "ops", kind="matmul", phase="forward")[0]["source"].endswith(":3")
