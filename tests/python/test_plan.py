"""plan, apply and verify, run for real on the CPU. Plans are edited, so that no test rests on a timing."""

import json
import re

import forked
import pytest
from support import CPU_ONLY, ROOT, SAMPLE, SMALL_TRAIN, cli, edited, record, view, write_script


@pytest.fixture
def plan():
    """As `fusescope plan` wrote it for SMALL_TRAIN."""
    return json.loads((ROOT / "tests/data/small_train.plan.json").read_text())


def make_plan(run, folder):
    path = folder / "plan.json"
    cli("plan", run, "-o", path)
    return path, json.loads(path.read_text())


def chosen(plan, **uses):
    for part, use in uses.items():
        assert plan[part]
        for entry in plan[part].values():
            entry["use"] = use
    return plan


def losses(output):
    return [float(line.split()[1]) for line in output.splitlines() if line.startswith("loss ")]


@pytest.fixture(scope="module")
def plain_losses(tmp_path_factory):
    return losses(forked.run(tmp_path_factory.mktemp("plain"), SMALL_TRAIN).stdout)


@pytest.mark.slow
def test_a_plan_covers_each_graph_and_region(tmp_path):
    command = "--providers", "eager", "--candidates", SMALL_TRAIN, "layer", 100
    candidates = record(tmp_path, *command, whole_step=True, **CPU_ONLY)
    _, plan = make_plan(candidates, tmp_path)
    assert set(plan["regions"]) == {row["region"] for row in view(candidates)}
    assert (len(plan["graphs"]), plan["incumbent"], list(plan["switches"])) == (2, "eager", ["compilers"])
    trials = view(candidates, "trials")
    assert {row["candidate"] for row in trials} >= {"eager", "inductor"}
    assert {row["status"] for row in trials} == {"ok"}
    assert "--force" in cli("plan", candidates, "-o", tmp_path / "plan.json", status=2).stderr


def test_the_samples_plan_changes_only_what_is_firm(tmp_path):
    _, plan = make_plan(SAMPLE, tmp_path)
    assert plan["incumbent"] == "eager"
    assert all(entry["use"].startswith("inductor") for entry in plan["graphs"].values())
    assert 0.15 < plan["predicted_gain_us"] / plan["incumbent_step_us"] < 0.5
    for row in view(SAMPLE):
        assert row["verdict"] == "slower" or plan["regions"][row["region"]]["use"] == "nvfuser"


def test_no_choice_rests_on_times_from_a_shared_gpu(tmp_path):
    def region_uses(run):
        path, plan = make_plan(run, tmp_path)
        path.unlink()
        return {entry["use"] for entry in plan["regions"].values()}

    assert "inductor" in region_uses(SAMPLE)
    assert region_uses(edited(SAMPLE, tmp_path, "UPDATE measurements SET gpu_wait_share = 0.5")) == {
        "nvfuser"
    }
    shared = edited(SAMPLE, tmp_path, "UPDATE kernel_profiles SET gpu_wait_share = 0.5")
    assert "with the GPU to yourself" in cli("plan", shared, cwd=tmp_path, status=2).stderr


def run_logged(folder, *command, plan):
    script = write_script(folder, "import torch; torch._logging.set_logs(output_code=True)\n" + command[0])
    return forked.run(folder, script, *command[1:], plan=plan, generates_code=True)


@pytest.mark.parametrize(
    "uses", [{"graphs": "inductor"}, {"graphs": "eager", "regions": "inductor"}], ids=str
)
def test_the_script_learns_the_same_under_a_plan(plan, tmp_path, plain_losses, uses):
    plan = chosen(plan, **uses)
    done = run_logged(tmp_path, SMALL_TRAIN.read_text(), plan=plan)
    assert losses(done.stdout) == pytest.approx(plain_losses, rel=1e-4)
    assert len(plain_losses) == 4
    assert "cpp_fused" in done.stderr
    assert "does not know" not in done.stderr


@pytest.mark.slow
def test_a_plan_holds_at_other_sizes(plan, tmp_path):
    plan = chosen(plan, graphs="inductor")
    loop = "for size in (3, 5, 7, 9):\n    batch = batch.new_ones(size, *batch.shape[1:])"
    done = run_logged(tmp_path, re.sub("for _ in .*", lambda _: loop, SMALL_TRAIN.read_text()), plan=plan)
    assert "cpp_fused" in done.stderr
    assert "fusescope:" not in done.stderr


def test_the_backend_applies_a_whole_plan_and_warns_of_another_machine(plan, tmp_path):
    path = tmp_path / "plan.json"
    plan["switches"]["fused optimizer"] = {"use": "on"}
    path.write_text(json.dumps(plan | {"gpu": "NVIDIA A100", "versions": {"torch": "2.9.0"}}))
    source = """
        import sys, torch, fusescope
        x = torch.randn(8, requires_grad=True)
        planned = torch.compile(lambda x: x.sin() + 1, backend=fusescope.backend(sys.argv[1]))
        assert torch.allclose(planned(x), x.sin() + 1)
        planned(x).sum().backward()
        torch._fused_adamw_ = lambda *_, **__: print("fused")
        torch.optim.AdamW([x]).step()
    """
    done = forked.run(tmp_path, write_script(tmp_path, source), path)
    assert done.stdout == "fused\n"
    for expected in ("does not know graph", "NVIDIA A100", "2.9.0"):
        assert expected in done.stderr


@pytest.mark.slow
def test_verify_checks_gradients_and_sets_the_real_gain_beside_the_predicted(plan, tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps(chosen(plan, graphs="inductor")))
    text = cli("apply", path, "--verify", SMALL_TRAIN, "layer", 100, **CPU_ONLY).stdout
    for expected in ("values agree", "gradients", "predicted", "measured"):
        assert expected in text


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"format": 1,\n "graphs": {,}}', "line 2"),
        ('{"format": 1, "graphs": {"g1": {"use": "tvm"}}}', "/graphs/g1/use"),
        ('{"format": 1, "regions": []}', "/regions"),
        ('{"format": 1, "graph": {}}', "/graph"),
        ('{"format": 4}', "upgrade"),
        ('{"format": 2, "switches": {"overclock": {"use": "on"}}}', "/switches/overclock"),
        ('{"format": 2, "switches": {"loader workers": {"use": "many"}}}', "/switches/loader workers/use"),
        ("[]", "its top"),
    ],
)
def test_a_malformed_plan_is_refused_with_the_place(tmp_path, text, place):
    (tmp_path / "plan.json").write_text(text)
    assert place in cli("apply", tmp_path / "plan.json", SMALL_TRAIN, status=2).stderr


WATCHED_TRAIN = """
    import sys, torch
    train = open(sys.argv.pop(1)).read()
    if sys.argv.pop(1) == "compiled":
        train = train.replace("for _ in", "model = torch.compile(model.forward)\\nfor _ in")
    exec(compile(train, "train.py", "exec"))
    names = set()
    sys.setprofile(lambda frame, *_: names.add(frame.f_code.co_filename))
    model(batch).backward()
    sys.setprofile(None)
    print("ours:", sorted({name.split("/")[-2] for name in names if "/fusescope/" in name}))
"""


@pytest.mark.parametrize(
    ("script", "uses", "expected"),
    [
        ("eager", {"graphs": "eager", "regions": "eager"}, []),
        ("eager", {"graphs": "inductor"}, ["guards"]),
        ("compiled", {"graphs": "inductor"}, []),
    ],
    ids=str,
)
def test_a_steady_step_runs_nothing_of_ours_but_guards(plan, tmp_path, plain_losses, script, uses, expected):
    plan = chosen(plan, **uses)
    done = forked.run(tmp_path, write_script(tmp_path, WATCHED_TRAIN), SMALL_TRAIN, script, plan=plan)
    assert f"ours: {expected}" in done.stdout
    assert losses(done.stdout) == pytest.approx(plain_losses, rel=1e-4)
    assert "does not know" not in done.stderr
