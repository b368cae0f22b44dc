"""`fusescope tune` and its switches, run for real on the CPU."""

import itertools
import json
import os
import signal
import subprocess

import forked
import pytest
from support import COMMAND, CPU_ONLY, cli, torchrun, view, write_script

# With Dynamo off, the trial of `compile` is quick, and changes nothing.
QUICK = CPU_ONLY | {"TORCHDYNAMO_DISABLE": "1"}

SLOW_OPTIMIZER = """
import os, sys, time, torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 2048), torch.nn.Linear(2048, 2048))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused="fused" in sys.argv or None)
x = torch.randn(1, 8)
# Before the loop
try:
    for step in range(40):
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print("loss", loss.item())
finally:
    open("saved", "w").close()
"""


def planted(source):
    return SLOW_OPTIMIZER.replace("# Before the loop", source)


def tune(folder, source, *options, arguments=(), variables=QUICK):
    script = write_script(folder, source)
    done = cli("tune", *options, script, *arguments, cwd=folder, **variables)
    outcomes = {row["switch"]: row for row in view(folder / "script.plan.fusescope", "switches")}
    return json.loads((folder / "script.plan.json").read_text()), outcomes, done


def losses(output):
    return [float(line.split()[1]) for line in output.splitlines() if line.startswith("loss ")]


def run_plainly(folder, source):
    return forked.run(folder, write_script(folder, source, "plain.py")).stdout


def run_under(folder, switches, source):
    return forked.run(folder, write_script(folder, source), plan=switches)


@pytest.mark.slow
def test_a_neighbour_that_comes_after_the_first_start_is_named(tmp_path):
    """The probe's reply is made up. tests/gpu/test_shared_gpu.py has a real neighbour."""
    source = """
from fusescope.tracing import hardware
share = 0.5 * os.path.exists("started")
hardware.gpu_wait_share = lambda device: share
open("started", "w").close()
"""
    _, _, done = tune(tmp_path, planted(source), "--keep-writes", "started")
    assert "gains may be false or missed" in " ".join(done.stdout.split())
    messages = [
        row["message"] for row in view(tmp_path / "script.plan.fusescope", "problems", kind="shared GPU")
    ]
    assert any("timed with fused optimizer" in message for message in messages)
    assert not any("real step" in message for message in messages)


@pytest.mark.all_cores
def test_a_slow_optimizer_is_fused_and_keeps_its_losses(tmp_path):
    # Otherwise page faults are a second cause on some machines, and `malloc` is rightly kept too.
    keeping_memory = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "1000000000000"}
    plan, outcomes, done = tune(tmp_path, SLOW_OPTIMIZER, variables=QUICK | keeping_memory)
    assert list(plan["switches"]) == ["fused optimizer"]
    assert not (tmp_path / "saved").exists()
    assert "started several times" in done.stderr
    for expected in ("times as fast", "peak of", "gradients", "weight changes"):
        assert expected in done.stdout
    fused = outcomes["fused optimizer"]
    assert min(fused["gain_us"], fused["predicted_us"]) > 0
    assert "fused=True" in done.stdout
    assert len(done.stdout.splitlines()) < 30
    assert fused["code"].splitlines()[-1] in cli("show", tmp_path / "script.plan.fusescope", "--code").stdout
    assert {"before", "after", "plain", "planned"} <= {
        row["role"] for row in view(tmp_path / "script.plan.fusescope", "tuning")
    }
    cli("report", "script.plan.fusescope", "-o", "tuned.html", cwd=tmp_path)
    _, section = (tmp_path / "tuned.html").read_text().split("Before and after tuning")
    assert fused["reason"] in section

    expected = pytest.approx(losses(run_plainly(tmp_path, SLOW_OPTIMIZER)), rel=1e-3, abs=1e-6)
    assert losses(cli("apply", "script.plan.json", "script.py", cwd=tmp_path, **CPU_ONLY).stdout) == expected
    assert losses(run_plainly(tmp_path, planted(fused["code"]))) == expected
    assert "--force" in cli("tune", "script.py", cwd=tmp_path, status=2).stderr


@pytest.mark.all_cores
@pytest.mark.slow
def test_a_switch_that_gives_wrong_values_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_MAX_", "0")  # These two leave the switch `malloc` nothing to win.
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "1000000000000")
    wrong = "real = torch._fused_adamw_\n"
    wrong += "torch._fused_adamw_ = lambda *args, lr, **others: real(*args, lr=1.1 * lr, **others)"
    plan, outcomes, _ = tune(tmp_path, planted(wrong))
    assert plan["switches"] == {}
    assert outcomes["fused optimizer"]["outcome"] == "rejected"
    assert outcomes["fused optimizer"]["reason"].startswith("wrong values")


@pytest.mark.all_cores
@pytest.mark.slow
def test_a_script_with_nothing_to_win_gets_an_empty_plan(tmp_path):
    source = SLOW_OPTIMIZER.replace("randn(1, 8)", "randn(256, 8)").replace("square().mean()", "sum()")
    plan, _, done = tune(tmp_path, source, arguments=["fused"])
    assert (plan["format"], plan["predicted_gain_us"], plan.get("switches")) == (3, 0, {})
    assert "the plan is empty" in done.stdout


@pytest.mark.slow
def test_trials_that_start_side_by_side_are_timed_one_by_one(tmp_path):
    source = planted("""
def note(*_):
    if step > 6:
        with open("turns", "a") as file: print(os.getpid(), file=file)
optimizer.register_step_pre_hook(note)
""").replace("range(40)", "range(30)")
    _, outcomes, _ = tune(tmp_path, source, "--side-by-side", 3, "--keep-writes", "turns")
    turns = [pid for pid, _ in itertools.groupby((tmp_path / "turns").read_text().split())]
    assert len(turns) == len(set(turns)) > 3
    assert outcomes["fused optimizer"]["outcome"] != "not tried"
    assert {row["status"] for row in view(tmp_path / "script.plan.fusescope", "tuning")} == {"ok"}


@pytest.mark.slow
def test_confirming_runs_take_short_turns_in_which_nothing_else_of_theirs_runs(tmp_path):
    source = planted("""
import threading
step = 0
def note():
    while time.sleep(0.1) is None:
        if step > 60:
            with open("turns", "a") as file: print(os.getpid(), file=file)
threading.Thread(target=note, daemon=True).start()
""").replace("range(40)", "range(200)")
    plan, _, _ = tune(tmp_path, source, "--side-by-side", 4, "--budget", 70, "--keep-writes", "turns")
    notes = (tmp_path / "turns").read_text().split()
    turns = [pid for pid, _ in itertools.groupby(notes)]
    assert "fused optimizer" in plan["switches"]
    assert 2 * len(set(turns)) < len(turns) < len(notes) / 2


@pytest.mark.slow
def test_a_candidate_that_crashes_costs_only_itself(tmp_path):
    crash = "def fail(*_, **__): raise torch.OutOfMemoryError('planted')\ntorch._fused_adamw_ = fail"
    _, outcomes, _ = tune(tmp_path, planted(crash))
    assert outcomes["fused optimizer"]["reason"] == "it failed with torch.OutOfMemoryError: planted"


@pytest.mark.slow
def test_a_candidate_that_hangs_costs_only_itself(tmp_path):
    _, outcomes, _ = tune(tmp_path, planted("torch._fused_adamw_ = lambda *_, **__: time.sleep(1e6)"))
    assert "no progress" in outcomes["fused optimizer"]["reason"]


def test_ctrl_c_keeps_what_is_known(tmp_path):
    script = write_script(tmp_path, SLOW_OPTIMIZER)
    process = subprocess.Popen(
        [*COMMAND, "tune", script], cwd=tmp_path, stderr=subprocess.PIPE, text=True, env=os.environ | QUICK
    )
    next(line for line in process.stderr if "Start 2" in line)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 0
    assert "Ctrl-C" in view(tmp_path / "script.plan.fusescope", "switches")[0]["reason"]
    assert json.loads((tmp_path / "script.plan.json").read_text())["incumbent_step_us"] > 0
    assert not (tmp_path / "saved").exists()


def test_a_script_that_fails_is_not_tuned(tmp_path):
    script = write_script(tmp_path, "import torch; raise ValueError('mine')")
    assert "runs without fusescope" in cli("tune", script, cwd=tmp_path, status=3, **CPU_ONLY).stderr
    assert not list(tmp_path.glob("*.plan.*"))


@pytest.mark.slow
def test_verify_tells_dropout_from_a_fault(tmp_path):
    source = SLOW_OPTIMIZER.replace("2048), torch.nn.Linear(2048, 2048)", "64), torch.nn.Dropout(0.5)")
    plan = tmp_path / "plan.json"
    plan.write_text('{"format": 2, "switches": {"compile": {"use": "on"}}}')
    done = cli("apply", plan, "--verify", write_script(tmp_path, source), cwd=tmp_path, **CPU_ONLY)
    assert "with dropout switched off, values agree" in done.stdout


LOADERS = """
import os, random, time, numpy, torch
from torch.utils.data import DataLoader, IterableDataset
script = os.getpid()
rng = numpy.random.default_rng(0)
class Plain:
    def __len__(self): return 16
    def __getitem__(self, index):
        time.sleep(0.002)
        return index, os.getpid() != script
class Augmenting(Plain):
    def __getitem__(self, index): return super().__getitem__(index + (random.random() > 2))
class OwnGenerator(Plain):
    def __getitem__(self, index): return super().__getitem__(index + int(rng.random()))
class Counting(Plain):
    count = 0
    def __getitem__(self, index):
        self.count += 1
        return super().__getitem__(self.count - 1)
class OpenFile(Plain):
    file = open("bytes", "rb", buffering=0)
    def __getitem__(self, index): return super().__getitem__(self.file.read(1)[0])
class Stream(IterableDataset):
    def __iter__(self): return map(Plain().__getitem__, range(16))
for kind in (Plain, Augmenting, OwnGenerator, Counting, OpenFile, Stream):
    indices, by_workers = map(torch.cat, zip(*DataLoader(kind(), 2)))
    assert indices.tolist() == list(range(16))
    print(kind.__name__, by_workers.any().item())
"""


def test_workers_go_only_where_they_give_the_same_batches(tmp_path):
    (tmp_path / "bytes").write_bytes(bytes(range(16)))
    done = run_under(tmp_path, {"loader workers": "2", "loader prefetch": "4"}, LOADERS)
    assert [line for line in done.stdout.splitlines() if line.endswith("True")] == [
        "Plain True",
        "Augmenting True",
    ]


@pytest.mark.slow
def test_short_epochs_keep_their_workers(tmp_path):
    source = """
        import torch
        torch.set_num_threads(1)
        loader = torch.utils.data.DataLoader(torch.randn(12 * 64, 256), 64, shuffle=True, num_workers=2)
        model = torch.nn.Linear(256, 256)
        optimizer = torch.optim.SGD(model.parameters(), 0.01, fused=True)
        for epoch in range(30):
            for x in loader:
                model(x).square().mean().backward()
                optimizer.step()
                optimizer.zero_grad()
    """
    done = cli("tune", "--budget", 45, write_script(tmp_path, source), cwd=tmp_path, **CPU_ONLY)
    print(done.stdout, done.stderr)
    assert "DataLoader(..., persistent_workers=True)" in done.stdout


@pytest.mark.slow
def test_a_loader_that_has_no_name_is_given_workers(tmp_path):
    source = """
        import time, torch
        class Slow:
            def __len__(self): return 400
            def __getitem__(self, index):
                time.sleep(0.02)
                return torch.ones(8)
        model = torch.nn.Linear(8, 8)
        optimizer = torch.optim.SGD(model.parameters())
        for x in torch.utils.data.DataLoader(Slow()):
            model(x).sum().backward()
            optimizer.step()
        """
    _, outcomes, _ = tune(tmp_path, source)
    (row,) = [row for name, row in outcomes.items() if name.startswith("loader workers")]
    assert row["outcome"] in ("kept", "rejected")


MASKS = """
import torch
from torch.nn.functional import scaled_dot_product_attention as attend
def masked(x, given):
    places = torch.arange(8)
    causal = places[:, None] >= places
    edited = causal.clone()
    edited[-1, 0] = False
    through_view, masked_again, filled = causal.clone(), causal.clone(), causal.clone()
    through_view[-1][0] = False
    masked_again &= places != 1
    filled[-1, :2].fill_(False)
    masks = causal, places[None] >= 0, torch.where(causal, 0.0, -torch.inf), causal.T, given
    masks += edited, through_view, masked_again, filled
    return [attend(x, x, x, attn_mask=mask) for mask in masks]
def note(wrapper, module, inputs):
    calls = [node for node in module.graph.nodes if node.target is attend]
    print([(node.kwargs["attn_mask"] is None, node.kwargs.get("is_causal")) for node in calls])
    return module.forward
import torch._inductor.compile_fx
torch._inductor.compile_fx.compile_fx = lambda module, inputs, **_: note(None, module, inputs)
inputs = torch.randn(1, 2, 8, 4), torch.ones(8, 8).tril().bool()
torch.testing.assert_close(torch.compile(masked)(*inputs), masked(*inputs))
"""


def test_only_masks_that_are_known_to_be_causal_or_empty_are_dropped(tmp_path):
    output = run_under(tmp_path, {"constant mask": "on"}, MASKS).stdout
    assert output == f"{[(True, True), (True, False), (True, True), *[(False, None)] * 6]}\n"


CONVOLUTIONS = """
import torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten())
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-3)
for batch in (2, 2, 2, 3, 5):
    loss = model(torch.ones(batch, 3, 6, 6)).square().mean()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    optimizer.step()
    optimizer.zero_grad()
    print("loss", loss.item())
print(model.state_dict()["0.weight"].is_contiguous(), sorted(model.state_dict()))
"""


def test_switches_hold_at_other_sizes_and_leave_checkpoints_as_they_were(tmp_path):
    switches = dict.fromkeys(["compile", "channels_last", "compiled clipping"], "on")
    done = run_under(tmp_path, switches, CONVOLUTIONS)
    assert losses(done.stdout) == pytest.approx(losses(run_plainly(tmp_path, CONVOLUTIONS)), rel=1e-3)
    assert done.stdout.endswith("True ['0.bias', '0.weight']\n")
    assert "fusescope:" not in done.stderr


@pytest.mark.slow
def test_ranks_are_tuned_together(tmp_path):
    wrap = "torch.distributed.init_process_group('gloo')\n"
    wrap += "model = torch.nn.parallel.DistributedDataParallel(model)"
    script = write_script(tmp_path, planted(wrap))
    cli("tune", *torchrun(2), script, cwd=tmp_path, **QUICK)
    assert {row["status"] for row in view(tmp_path / "script.plan.fusescope", "tuning")} == {"ok"}
    plan = tmp_path / "plan.json"
    plan.write_text('{"format": 2, "switches": {"fused optimizer": {"use": "on"}}}')
    assert (
        "values agree" in cli("apply", plan, "--verify", *torchrun(2), script, cwd=tmp_path, **QUICK).stdout
    )
