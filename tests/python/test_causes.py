"""Causes in scripts that were written after other people's reports: each is named, and at its line."""

import re

import forked
import pytest
from support import CASES, view, write_script

ONE_THREAD = "import torch; torch.set_num_threads(1)\n"
CAUSES = {
    "anomaly_mode": ("setting", "set_detect_anomaly"),
    "dense_embedding": ("unused gradient", "nn.Embedding"),
    "grad_checkpointing": ("recompute", "checkpoint(layer"),
    "no_kv_cache": ("recompute", "model.generate"),
    "padding": ("padding", "layer(h, src"),
    "too_many_threads": ("setting", "set_num_threads"),
    "unfrozen_backbone": ("unused gradient", "optim.SGD"),
}
REPORTS = {
    "denormal_weights": "slow op",
    "gradient_histograms": "slow line",
    "half_on_cpu": "precision",
    "item_lookup": "input",
    "position_table": "slow line",
    "select_in_loop": "slow line",
    "tensor_of_arrays": "host code",
    "uncollate": "slow line",
}


def places(script, text):
    lines = script.read_text().splitlines()
    return [f"{script.name}:{number}" for number, line in enumerate(lines, 1) if text in line]


def findings_of(folder, script, *arguments):
    return view(forked.traced(folder, script, *arguments, window_s=1)[0], "findings")


def mean_step(folder, *command):
    return float(re.search(r"mean step ([\d.]+)", forked.run(folder, *command).stdout)[1])


@pytest.mark.parametrize(
    "name", ["anomaly_mode", "dense_embedding", "grad_checkpointing", "padding", "unfrozen_backbone"]
)
def test_a_known_cause_is_named_at_its_line(tmp_path, name):
    script, (kind, text) = CASES / f"causes/{name}.py", CAUSES[name]
    assert [row["source"] for row in findings_of(tmp_path, script) if row["kind"] == kind] == places(
        script, text
    )


@pytest.mark.slow
@pytest.mark.all_cores
@pytest.mark.parametrize("name", CAUSES)
def test_a_known_cause_comes_first_at_its_price_and_goes_with_its_remedy(tmp_path, name):
    script, (kind, text) = CASES / f"causes/{name}.py", CAUSES[name]
    true_percent = 100 * (1 - mean_step(tmp_path, script, "--fixed") / mean_step(tmp_path, script))
    first = findings_of(tmp_path, script)[0]
    print(f"{name}: {first['kind']} at {first['source']}, {first['percent']:.0f}% for {true_percent:.0f}%")
    assert [first["kind"], first["source"]] == [kind, *places(script, text)]
    assert first["percent"] == pytest.approx(true_percent, rel=0.3)
    assert kind not in [row["kind"] for row in findings_of(tmp_path, script, "--fixed")]


@pytest.mark.slow
@pytest.mark.all_cores
@pytest.mark.parametrize("name", REPORTS)
def test_a_reported_cause_comes_first_at_its_line(tmp_path, name):
    script = CASES / f"reports/{name}.py"
    if name == "denormal_weights" and mean_step(tmp_path, script) < 2 * mean_step(
        tmp_path, script, "--fixed"
    ):
        pytest.skip("this CPU is as fast with denormal numbers")
    first = findings_of(tmp_path, script)[0]
    assert first["kind"] == REPORTS[name]
    assert first["source"] in places(script, "# The cause")


TRAINS = """
import sys, time, torch
from torch import nn
model = nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
def train(x):
    model(x).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
"""

COLLATES = """
def collate(items):
    time.sleep(0.03)  # Waits
    return torch.stack(items)
loader = torch.utils.data.DataLoader(torch.ones(80, 8), 2, collate_fn=collate, num_workers=int(sys.argv[1]))
for x in loader:
    train(x)
"""


@pytest.mark.parametrize(
    ("workers", "text"), [pytest.param(0, "DataLoader(", marks=pytest.mark.slow), (1, "# Waits")]
)
def test_a_loader_is_followed_to_its_line_in_any_process(tmp_path, workers, text):
    script = write_script(tmp_path, TRAINS + COLLATES)
    first = findings_of(tmp_path, script, workers)[0]
    assert [first["kind"], first["source"]] == ["input", *places(script, text)]
    assert all(places(script, own)[0] in first["finding"] for own in ("DataLoader(", "# Waits"))


PLANS = """
seen = set()
def plan(_, inputs):
    time.sleep(0.002 if inputs[0].shape in seen else 0.04)
    seen.add(inputs[0].shape)
model.register_forward_pre_hook(plan)
for step in range(60):
    train(torch.ones(100 + step // 3, 8))
"""


def test_time_that_comes_with_each_new_shape_is_found_in_any_model(tmp_path):
    script = write_script(tmp_path, ONE_THREAD + TRAINS + PLANS)
    (found,) = [row for row in findings_of(tmp_path, script) if row["kind"] == "shapes"]
    assert [found["source"]] == places(script, "model(x)")


ODD_CALLS = """
class OwnCache:
    layers = 3
class Reads(nn.Module):
    def forward(self, x, cache, attention_mask):
        return x
scripted, reads = torch.jit.script(nn.Tanh()), Reads()
for _ in range(20):
    train(scripted(reads(torch.ones(4, 8), OwnCache(), attention_mask=torch.ones(4, 8).to_sparse())))
"""


def test_odd_modules_and_arguments_do_not_stop_the_script(tmp_path):
    run, _ = forked.traced(tmp_path, write_script(tmp_path, TRAINS + ODD_CALLS), window_s=5)
    assert view(run, "job")[0]["last_step"] > 10
    assert view(run, "ops", op="aten::tanh")


KEEPS_SETTINGS = """
import fusescope
torch.autograd.set_detect_anomaly(True)
with fusescope.trace("run.fusescope"):
    for _ in range(40):
        train(torch.ones(4, 8))
        assert torch.is_anomaly_enabled()
"""


def test_a_training_that_goes_on_keeps_its_settings(tmp_path):
    forked.run(tmp_path, write_script(tmp_path, TRAINS + KEEPS_SETTINGS))
    first = view(tmp_path / "run.fusescope", "findings")[0]
    assert (first["kind"], first["worth_us"]) == ("setting", None)


@pytest.mark.slow
def test_fusing_is_advised_where_the_optimizer_is_made_and_only_if_torch_takes_it(tmp_path):
    script = CASES / "causes/adagrad.py"
    fusable = [row["source"] for row in findings_of(tmp_path, script) if row["kind"] == "optimizer"]
    assert fusable == places(script, "optim.Adagrad")
    assert "optimizer" not in [row["kind"] for row in findings_of(tmp_path, script, "sparse")]


ADAGRAD = """
import torch
torch.manual_seed(0)
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.Adagrad(model.parameters(), lr_decay=0.1)
with torch.profiler.profile() as profile:
    for _ in range(5):
        model(torch.randn(4, 8)).square().sum().backward()
        optimizer.step()
print(any("_fused_adagrad" in event.name for event in profile.events()))
torch.save([model.state_dict(), optimizer.state_dict()], "last.pt")
"""


def test_the_switch_fuses_adagrad(tmp_path):
    script = write_script(tmp_path, ADAGRAD)
    assert forked.run(tmp_path / "plain", script).stdout == "False\n"
    assert forked.run(tmp_path / "planned", script, plan=["fused optimizer"]).stdout == "True\n"
    forked.assert_same_files(tmp_path / "plain", tmp_path / "planned", 1e-5)
