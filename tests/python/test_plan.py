"""plan, apply and verify, run for real on the CPU. Plans are edited, so that no test rests on a timing."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import CPU_ONLY, SAMPLE, SMALL_TRAIN, cli, edited, view, write_script


def make_plan(run, folder):
    path = folder / "plan.json"
    cli("plan", run, "-o", path)
    return path, json.loads(path.read_text())


def choose(plan, **uses):
    for part, use in uses.items():
        assert plan[part]
        for entry in plan[part].values():
            entry["use"] = use
    return json.dumps(plan)


def losses(output):
    return [float(line.split()[1]) for line in output.splitlines() if line.startswith("loss ")]


def run_python(*args):
    command = [sys.executable, *args]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | CPU_ONLY)


@pytest.fixture(scope="module")
def plain_losses():
    return losses(run_python(SMALL_TRAIN).stdout)


def test_a_plan_covers_each_graph_attention_call_and_region(small, tmp_path):
    _, plan = make_plan(small, tmp_path)
    assert set(plan["regions"]) == {row["region"] for row in view(small)}
    assert (len(plan["graphs"]), len(plan["attention"]), plan["incumbent"]) == (2, 1, "eager")
    trials = view(small, "trials")
    assert {row["candidate"] for row in trials} == {"eager", "inductor", "default", "flash", "math"}
    assert {row["status"] for row in trials} == {"ok"}
    assert "--force" in cli("plan", small, "-o", tmp_path / "plan.json", status=2).stderr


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


@pytest.mark.parametrize(
    "uses", [{"graphs": "inductor", "attention": "math"}, {"graphs": "eager", "regions": "inductor"}], ids=str
)
def test_the_script_learns_the_same_under_a_plan(small, tmp_path, plain_losses, uses):
    path, plan = make_plan(small, tmp_path)
    path.write_text(choose(plan, **uses))
    done = cli("apply", path, "--", SMALL_TRAIN, TORCH_LOGS="output_code", **CPU_ONLY)
    assert losses(done.stdout) == pytest.approx(plain_losses, rel=1e-4)
    assert len(plain_losses) == 4
    assert "cpp_fused" in done.stderr
    assert "does not know" not in done.stderr


def test_a_plan_holds_at_other_sizes(small, tmp_path):
    path, plan = make_plan(small, tmp_path)
    path.write_text(choose(plan, graphs="inductor"))
    loop = "for size in (3, 5, 7, 9):\n    batch = batch.new_ones(size, *batch.shape[1:])"
    script = write_script(tmp_path, re.sub("for _ in .*", lambda _: loop, SMALL_TRAIN.read_text()))
    done = cli("apply", path, script, TORCH_LOGS="output_code", **CPU_ONLY)
    assert "cpp_fused" in done.stderr
    assert "fusescope:" not in done.stderr


def test_the_backend_keeps_unknown_graphs_and_warns_of_another_machine(small, tmp_path):
    path, plan = make_plan(small, tmp_path)
    path.write_text(json.dumps(plan | {"gpu": "NVIDIA A100", "versions": {"torch": "2.9.0"}}))
    script = write_script(
        tmp_path,
        """
        import sys, torch, fusescope
        x = torch.randn(8)
        planned = torch.compile(lambda x: x.sin() + 1, backend=fusescope.backend(sys.argv[1]))
        assert torch.allclose(planned(x), x.sin() + 1)
        """,
    )
    notices = run_python(script, path).stderr
    for expected in ("does not know graph", "NVIDIA A100", "2.9.0"):
        assert expected in notices


def test_verify_checks_gradients_and_sets_the_real_gain_beside_the_predicted(small, tmp_path):
    path, plan = make_plan(small, tmp_path)
    path.write_text(choose(plan, graphs="inductor"))
    text = cli("apply", path, "--verify", SMALL_TRAIN, **CPU_ONLY).stdout
    assert "3 outputs and gradients agree with eager's" in text
    assert "predicted" in text
    assert {"plan", "eager", "inductor"} <= {line.split()[0] for line in text.splitlines() if line.strip()}


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"format": 1,\n "graphs": {,}}', "line 2"),
        ('{"format": 1, "graphs": {"g1": {"use": "tvm"}}}', "/graphs/g1/use"),
        ('{"format": 1, "regions": []}', "/regions"),
        ('{"format": 1, "graph": {}}', "/graph"),
        ('{"format": 3}', "upgrade"),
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
    optimizer.step()
    sys.setprofile(None)
    print("ours:", sorted(name for name in names if "/fusescope/" in name and "/torch/" not in name))
    print("inductor:", any("torch/_inductor/" in name for name in names))
"""


@pytest.mark.parametrize(
    ("script", "uses", "expected"),
    [
        ("eager", {"graphs": "eager", "regions": "eager"}, "inductor: False"),
        ("eager", {"graphs": "inductor"}, "inductor: True"),
        ("eager", {"graphs": "eager", "regions": "inductor"}, "inductor: True"),
        ("compiled", {"graphs": "inductor"}, "inductor: True"),
    ],
    ids=str,
)
def test_a_steady_step_runs_no_frame_of_ours(small, tmp_path, plain_losses, script, uses, expected):
    path, plan = make_plan(small, tmp_path)
    path.write_text(choose(plan, attention="default", **uses))
    done = cli("apply", path, write_script(tmp_path, WATCHED_TRAIN), SMALL_TRAIN, script, **CPU_ONLY)
    assert "ours: []" in done.stdout
    assert expected in done.stdout
    assert losses(done.stdout) == pytest.approx(plain_losses, rel=1e-4)
    assert "does not know" not in done.stderr
