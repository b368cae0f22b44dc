"""Under a plan, a training that changes its ways must end as the plain one does."""

import functools
import re
import resource
import signal
import subprocess

import forked
import pytest
import torch
from support import CASES, COMMAND, LATE_CHANGES, write_plan, write_script

from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.one_node import OneNode
from fusescope.switches.guards.thunder_graph import ThunderGraph

COMPILED = {"compile": "on", "constant mask": "on", "fused optimizer": "on", "loader workers": "2"}
EAGER = {"channels_last": "on", "fused optimizer": "on", "loader workers": "3", "compiled clipping": "on"}
EAGER |= {"threads": "2", "malloc": "on", "static cache": "on", "padded sizes": "on"}
LEAN = {"recompute": "9", "chunked loss": "on"}
ONE_PASS = {"fused optimizer": "on", "one-pass optimizer": "on", "compiled layers": "on"}
SEEDS_FOR_ALL_CHANGES = 8


def assert_trains_alike(folder, seed, plans, **options):
    forked.run(folder / "plain", LATE_CHANGES, seed)
    for number, plan in enumerate(plans):
        done = forked.run(folder / str(number), LATE_CHANGES, seed, plan=plan, **options)
        print(done.stdout, done.stderr)
        assert "failed" not in done.stderr
        forked.assert_same_files(folder / "plain", folder / str(number), 1e-7)
    return done.stdout


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_a_drawn_training_ends_as_the_plain_one(tmp_path, seed):
    assert_trains_alike(tmp_path, seed, [COMPILED, EAGER | LEAN])


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_training_ends_alike_in_one_pass(tmp_path, seed):
    pytest.importorskip("triton")
    assert_trains_alike(tmp_path, seed, [ONE_PASS], TRITON_INTERPRET="1")


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES))
def test_a_drawn_training_ends_alike_under_replays(tmp_path, seed):
    plan = [["compile", "cuda graphs"], ["eager graphs"]][seed % 2]
    assert "were replayed" in assert_trains_alike(tmp_path, seed, [plan], PLAYS_GRAPHS="1")


@pytest.mark.parametrize("compiler", ["eager", "aot_eager"])
def test_replays_give_what_plain_calls_give(tmp_path, compiler):
    forked.run(tmp_path, LATE_CHANGES.with_name("replay_cases.py"), "cpu", compiler, 12, PLAYS_GRAPHS="1")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES, 8 * SEEDS_FOR_ALL_CHANGES))
def test_more_trainings_end_alike(tmp_path, seed):
    assert_trains_alike(
        tmp_path,
        seed,
        [COMPILED, EAGER, LEAN, COMPILED | LEAN, ONE_PASS],
        generates_code=seed % 4 == 0,
        TRITON_INTERPRET="1",
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL_CHANGES, 4 * SEEDS_FOR_ALL_CHANGES))
def test_more_trainings_end_alike_under_replays(tmp_path, seed):
    plans = [COMPILED | {"cuda graphs": "on"}, {"eager graphs": "on", "fused optimizer": "on"}]
    assert "were replayed" in assert_trains_alike(tmp_path, seed, plans, PLAYS_GRAPHS="1")


def test_one_pass_scales_gradients_only_for_those_who_look(tmp_path):
    pytest.importorskip("triton")
    done = forked.run(
        tmp_path, LATE_CHANGES.with_name("one_pass_cases.py"), "cpu", "float64", TRITON_INTERPRET="1"
    )
    assert [line for line in done.stdout.splitlines() if not line.endswith(": 0")] == [
        "plain: 3",
        "changes data: 3",
    ]


def test_the_printed_code_has_the_same_guards(tmp_path):
    """It imports nothing of ours."""
    source = LATE_CHANGES.read_text().replace(
        "    for step in range(STEPS):", "    paste(training)\n    for step in range(STEPS):"
    )
    collecting = """
def paste(training):
    from fusescope.switches.board import Switchboard
    from fusescope.watch.hooks import Watch
    [board] = [own for own in Watch.of_this_process()._listeners if isinstance(own, Switchboard)]
    training._step(), training._step()
    codes = filter(None, (own.code for own in board.switches.values()))
    open("../code.py", "w").write("\\n\\n\\n".join(codes))
    raise SystemExit
"""
    pasting = """
def paste(training):
    exec(open("../code.py").read(), vars(training) | {"__name__": "__main__"})
"""
    forked.run(tmp_path / "planned", write_script(tmp_path, collecting + source), 0, plan=COMPILED)
    code = (tmp_path / "code.py").read_text()
    assert not re.search("(from|import) fusescope", code)
    assert all(
        line in code for line in ("Compiler(Guard(", "= fuse_steps(optimizer", "add_workers(loader, Guard(")
    )
    script = write_script(tmp_path, pasting + source)
    for seed in range(2):
        forked.run(tmp_path / f"plain{seed}", LATE_CHANGES, seed)
        forked.run(tmp_path / f"pasted{seed}", script, seed)
        forked.assert_same_files(tmp_path / f"plain{seed}", tmp_path / f"pasted{seed}", 1e-7)


def numbers(text):
    return [float(own) for own in re.findall(r"-?\d+\.?\d*(?:e-?\d+)?|nan", text)]


def words(text):
    return re.findall("[A-Za-z]{2,}", text)


@pytest.mark.parametrize(
    ("case", "plan", "notice"),
    [
        ("unfreeze_compile.py", ["compile"], ""),
        ("late_hook.py 50", ["compile"], "`compile` steps aside"),
        ("late_penalty.py", ["compile"], "since the script differentiates a gradient"),
        ("unfreeze_sgd.py", ["fused optimizer"], "only some weights have momentum"),
        ("sdpa_choice.py math", {"attention backend": "flash"}, ""),
        ("sdpa_choice.py bias", {"attention backend": "flash"}, ""),
        ("loader_state.py LateNoise Visits Curriculum Stream", {"loader workers": "2"}, "steps aside"),
        ("long_run.py AdamW out.pt", COMPILED | EAGER, ""),
        ("long_run.py SGD out.pt noscaler", COMPILED | EAGER, ""),
        ("nhwc_checkpoint.py vector", EAGER, ""),
        ("early_data.py", {"format": 2, "switches": {"early loss": {"use": "on"}}}, "is left out"),
    ],
)
def test_a_case_gives_the_plain_result(tmp_path, case, plan, notice):
    script, *arguments = case.split()
    plain = forked.run(tmp_path / "plain", CASES / "plans" / script, *arguments)
    planned = forked.run(tmp_path / "planned", CASES / "plans" / script, *arguments, plan=plan)
    assert words(planned.stdout) == words(plain.stdout)
    assert numbers(planned.stdout) == pytest.approx(numbers(plain.stdout), rel=2e-3, abs=2e-4, nan_ok=True)
    forked.assert_same_files(tmp_path / "plain", tmp_path / "planned", 1e-3)
    assert notice in planned.stderr


def test_kept_workers_give_the_batches_of_new_ones(tmp_path):
    counts = {"Plain": 2, "Relabelled": 4, "Global": 4, "Environment": 6, "Curriculum": 12}
    counts |= {"CountingLate": 12, "Peeking": 12}
    command = CASES / "plans/epochs.py", *counts
    planned = forked.run(tmp_path / "planned", *command, plan=["persistent workers"])
    assert planned.stdout == forked.run(tmp_path / "plain", *command).stdout
    assert {name: int(own) for name, own in re.findall(r"^(\w+) (\d+)$", planned.stderr, re.M)} == counts
    assert re.findall(r"for (\w+) steps aside", planned.stderr) == ["Curriculum", "CountingLate"]


def test_a_graph_can_be_kept(tmp_path):
    done = forked.run(tmp_path, CASES / "plans/late_retain.py", plan=["compile"])
    assert done.stdout.endswith("done\n")
    assert "fusescope" not in done.stderr


def test_a_checkpoint_resumes_alike_without_the_plan(tmp_path):
    script, losses = CASES / "plans/nhwc_checkpoint.py", []
    for folder, plan in ((tmp_path / "plain", None), (tmp_path / "planned", EAGER)):
        forked.run(folder, script, "save", plan=plan)
        forked.run(folder, script, "safetensors", plan=plan)
        losses.append(numbers(forked.run(folder, script, "resume").stdout))
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_scaler_does_not_wait_for_a_fused_optimizer(tmp_path):
    done = forked.run(tmp_path, CASES / "plans/scaler_sync.py", plan=["fused optimizer"])
    assert done.stdout == "fused None waits 0\n"


def test_a_dataset_keeps_its_cache(tmp_path):
    done = forked.run(tmp_path, CASES / "plans/loader_cache.py", plan={"loader workers": "2"})
    assert "steps aside, since loading changes the dataset" in done.stderr


def test_kept_batches_keep_no_files_open(tmp_path):
    source = (CASES / "plans/kept_labels.py").read_text().replace("TensorDataset(", "Slow(")
    slow = f"""
import resource, time, torch
resource.setrlimit({resource.RLIMIT_NOFILE}, (256, 256))
class Slow(torch.utils.data.TensorDataset):
    def __getitem__(self, index):
        time.sleep(3e-4)
        return super().__getitem__(index)
"""
    done = forked.run(tmp_path, write_script(tmp_path, slow + source), plan={"loader workers": "2"})
    assert (done.stdout, done.stderr) == ("1500 batches\n", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signals_and_the_exit_status_are_the_scripts_own(tmp_path, number):
    command = [*COMMAND, "apply", write_plan(tmp_path, ["fused optimizer"]), CASES / "plans/preempt.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "step 0\n"
        process.send_signal(number)
        assert process.wait() == 75
    assert (tmp_path / "preempted.pt").exists()


@pytest.mark.parametrize(
    ("text", "cause"), [("nvFuser cannot schedule it", "nvFuser cannot schedule it"), ("", "RuntimeError")]
)
def test_a_backward_that_fails_under_thunder_is_run_eagerly(monkeypatch, text, cause):
    pytest.importorskip("thunder")

    def fail(*_):
        raise RuntimeError(text)

    monkeypatch.setattr(OneNode, "backward", fail)
    guard, weight = Guard("thunder"), torch.rand(4, requires_grad=True)
    sine = torch.compile(lambda x: x.sin(), backend=functools.partial(ThunderGraph, guard=guard))
    for _ in range(2):
        sine(weight).sum().backward()
    torch.testing.assert_close(weight.grad, 2 * weight.detach().cos())
    assert guard.reason_to_stay_aside == f"compiling a backward failed ({cause})"


def test_a_failure_to_compile_is_said_once_and_in_one_line(tmp_path):
    script = CASES / "plans/late_retain.py"
    broken = "import torch._inductor.config\ntorch._inductor.config.cpp.cxx = ('no-such-compiler',)\n"
    script = write_script(tmp_path, broken + script.read_text())
    done = forked.run(tmp_path, script, plan=["compile"], generates_code=True)
    assert done.stdout.endswith("done\n")
    [line] = [own for own in done.stderr.splitlines() if "CUDA runtime" not in own]
    assert line.startswith("fusescope: The switch `compile` steps aside, since compiling failed")
