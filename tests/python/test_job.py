"""Where a job's time goes. These scripts sleep, so that their true costs are known."""

import json
import re

import forked
import pytest
from support import CASES, CPU_ONLY, cli, record, torchrun, view, write_script

SET_UP = """
import gc, io, time, torch
from torch import nn
model = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
optimizer = torch.optim.SGD(model.parameters(), 0.01)
def train(x=torch.ones(4, 8)):
    time.sleep(0.01)
    model(x).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
"""


def watched(folder, source, *arguments, **window):
    script = write_script(folder, SET_UP + source)
    return forked.traced(folder, script, *arguments, **{"window_s": 30} | window)[0]


def line_of(source, text):
    [number] = [number for number, line in enumerate((SET_UP + source).splitlines(), 1) if text in line]
    return f"script.py:{number}"


def activities(run):
    rows = view(run, "job")
    assert sum(row["time_us"] for row in rows) == pytest.approx(rows[0]["mean_step_us"])
    return {row["activity"]: row for row in rows}


INTERRUPTED = """
class Slow:
    def __len__(self): return 4
    def __getitem__(self, index): return time.sleep(0.01) or torch.ones(8)
for step in range(1, 82):
    train()
    if step % 8 == 0:
        with torch.no_grad():
            for x in torch.utils.data.DataLoader(Slow()):
                model(x)  # Evaluates
    if step % 8 == 3:
        torch.save(model.state_dict(), io.BytesIO()); time.sleep(0.08)
    if step % 8 == 5:
        time.sleep(0.12)  # Plots
"""


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    return watched(tmp_path_factory.mktemp("interrupted"), INTERRUPTED)


def test_each_pause_is_priced_per_step_at_its_line(interrupted):
    expected = [
        ("host code", "# Plots", 15e3),
        ("checkpoint", "torch.save", 10e3),
        ("evaluation", "# Eval", 5e3),
    ]
    found = {(row["kind"], row["source"]): row for row in view(interrupted, "findings")}
    mean_us = activities(interrupted)["train"]["mean_step_us"]
    for kind, text, cost_us in expected:
        finding = found[kind, line_of(INTERRUPTED, text)]
        assert finding["worth_us"] == pytest.approx(cost_us, rel=0.35)
        assert finding["percent"] == pytest.approx(100 * finding["worth_us"] / mean_us)
    assert mean_us > 2.5 * view(interrupted, "phases")[0]["step_us"]
    assert view(interrupted, "summary")[0]["finding"].startswith("The mean step takes")
    assert "load" not in activities(interrupted)


def test_each_slow_step_has_its_cause(interrupted):
    causes = {(row["first_step"] % 8, row["activity"]) for row in view(interrupted, "stalls")}
    assert causes >= {(1, "evaluate"), (4, "save"), (6, "other")}


def test_only_typical_steps_are_traced_in_depth(tmp_path):
    source = """
for step in range(60):
    train()
    with torch.no_grad():
        for _ in range(5 * (step % 3 == 0)):
            model(torch.ones(4, 8))
"""
    assert view(watched(tmp_path, source), "modules", module="0")[0]["calls"] == 1


def test_the_report_and_the_app_draw_the_job(interrupted, tmp_path):
    cli("report", interrupted, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text().split('<section id="job">')[1].split("</section>")[0]
    assert f"save at {line_of(INTERRUPTED, 'torch.save')}" in page
    cli("gui", interrupted, "--page", "job", "--screenshot", tmp_path / "job.png")
    assert (tmp_path / "job.png").read_bytes().startswith(b"\x89PNG")


def test_the_gate_goes_by_the_mean_and_says_what_grew(interrupted, tmp_path):
    plain = watched(tmp_path, "for step in range(40): train()")
    assert "the mean step" in cli("diff", plain, interrupted, "--fail-above", 10, status=1).stderr
    rows = json.loads(cli("diff", plain, interrupted, "--format", "json").stdout)
    assert {"activity save", "activity evaluate", "activity other"} <= {row["item"] for row in rows}
    cli("diff", interrupted, plain, "--fail-above", 10)
    assert "rule out" in cli("diff", interrupted, interrupted, "--fail-above", 0, status=4).stderr


def test_a_window_says_what_it_has_not_seen(tmp_path):
    run = watched(tmp_path, "while True: train()", window_s=0.4, from_step=20)
    assert activities(run)["train"]["first_step"] > 20
    assert "no evaluation or checkpoint" in view(run, "summary", topic="window")[0]["finding"]
    assert view(run, "ops")


def test_workers_that_start_anew_are_named_and_samples_are_counted(tmp_path):
    source = """
start = lambda _: time.sleep(0.3)
loader = torch.utils.data.DataLoader(torch.ones(40, 8), 4, num_workers=1, worker_init_fn=start)
for epoch in range(4):
    for x in loader:
        train(x)
"""
    run = watched(tmp_path, source)
    first = view(run, "findings")[0]
    assert (first["kind"], first["source"]) == ("input", line_of(source, "DataLoader("))
    assert "persistent_workers=True" in first["advice"]
    train = activities(run)["train"]
    assert train["samples_per_s"] == pytest.approx(4e6 / train["mean_step_us"])


def test_an_epochs_first_batch_is_no_part_of_starting_workers(tmp_path):
    source = """
class Slow:
    def __len__(self): return 3
    def __getitem__(self, index): return time.sleep(0.4) or torch.ones(8)
loader = torch.utils.data.DataLoader(Slow(), num_workers=1, worker_init_fn=lambda _: time.sleep(0.3))
for epoch in range(4):
    for x in loader:
        train(x)
"""
    run = watched(tmp_path, source)
    [start] = [row["finding"] for row in view(run, "findings") if "workers anew" in row["finding"]]
    assert 250 < float(re.search(r"([\d.]+) ms each time", start)[1]) < 650


def test_generation_has_prefill_and_decode(tmp_path):
    source = """
import time, torch
embedding = torch.nn.Embedding(8, 8)
with torch.no_grad():
    for prompt in range(5):
        for length in (30, *[1] * 10):
            embedding(torch.zeros(2, length, dtype=torch.int64))
            time.sleep(0.04 * length**0.5)
"""
    job = activities(forked.traced(tmp_path, write_script(tmp_path, source), window_s=30)[0])
    assert {"prefill", "decode"} <= set(job) <= {"prefill", "decode", "gc"}
    assert job["decode"]["first_token_us"] > 40_000 * 30**0.5 > 2 * job["decode"]["step_us"]
    assert job["decode"]["tokens_per_s"] == pytest.approx(2e6 / job["decode"]["time_us"], rel=0.1)


def test_a_subclass_that_calls_its_parent_makes_one_step(tmp_path):
    run, _ = forked.traced(tmp_path, CASES / "job/optimizer_subclass.py")
    assert view(run, "phases")[0]["step_us"] > 20_000


def test_a_step_ends_with_the_last_optimizer(tmp_path):
    run, _ = forked.traced(tmp_path, CASES / "job/gan.py")
    assert all(row["module"] for row in view(run, "ops", kind="matmul"))


def test_a_profiler_of_the_script_is_priced_and_goes_on(tmp_path):
    source = """
with torch.profiler.profile(with_stack=True) as own:
    for step in range(STEPS):
        time.sleep(0.03 * torch.autograd._profiler_enabled())
        train()
assert own.events() or STEPS < 20
"""
    run = watched(tmp_path, source.replace("STEPS", "30"))
    first = view(run, "findings")[0]
    assert "torch.profiler" in first["finding"]
    assert first["source"] == line_of(source, "as own")
    assert first["percent"] > 50
    assert activities(watched(tmp_path, source.replace("STEPS", "12")))["train"]["count"] >= 5  # In the pause


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "kind", "percent"),
    [
        ("periodic_checkpoint", "checkpoint", 62),
        ("eval_in_window", "evaluation", 80),
        ("worker_restart", "input", 47),
        ("retained_graph", "growth", 96),
    ],
)
def test_a_cases_cause_comes_first(tmp_path, case, kind, percent):
    run, _ = forked.traced(tmp_path, CASES / f"job/{case}.py", window_s=8)
    first = view(run, "findings")[0]
    assert (first["kind"], first["percent"]) == (kind, pytest.approx(percent, rel=0.2))


TIMES_THE_COLLECTOR = """
import gc, pathlib, runpy, sys, time
from torch.optim.optimizer import register_optimizer_step_post_hook
ends, marks = [], []
def note_step(*_):
    ends.append(time.perf_counter())
    if len(ends) == 150:
        pathlib.Path("share").write_text(str((sum(marks[1::2]) - sum(marks[::2])) / (ends[-1] - ends[9])))
register_optimizer_step_post_hook(note_step)
gc.callbacks.append(lambda *_: len(ends) >= 10 and marks.append(time.perf_counter()))
runpy.run_path(sys.argv[1])
"""


@pytest.mark.slow
def test_the_collector_comes_first_at_its_share(tmp_path):
    """That share differs much from one CPU to another, so the script measures it."""
    run, _ = forked.traced(
        tmp_path, write_script(tmp_path, TIMES_THE_COLLECTOR), CASES / "job/gc_auto.py", window_s=8
    )
    first, percent = view(run, "findings")[0], 100 * float((tmp_path / "share").read_text())
    assert (first["kind"], first["percent"]) == ("gc", pytest.approx(percent, rel=0.2))


@pytest.mark.slow
def test_ranks_that_end_within_the_window_are_started_again_to_be_traced(tmp_path):
    source = (
        "torch.distributed.init_process_group('gloo')\nmodel = nn.parallel.DistributedDataParallel(model)\n"
    )
    script = write_script(tmp_path, SET_UP + source + "for _ in range(80): train()")
    assert "once more" in cli("trace", *torchrun(2), script, cwd=tmp_path, **CPU_ONLY).stderr
    run = tmp_path / "script.fusescope"
    assert {row["rank"] for row in view(run, "job")} == {row["rank"] for row in view(run, "ops")} == {0, 1}
    assert min(row["last_step"] for row in view(run, "job")) > 60


@pytest.mark.slow
def test_record_can_watch_the_job_too(tmp_path):
    script = write_script(tmp_path, SET_UP + "while True:\n    train()")
    run = record(tmp_path, "--for", 2, "--providers", "eager", script, whole_step=True, **CPU_ONLY)
    assert activities(run)["train"]["time_us"] > 10_000
    assert view(run, "allocations")
    assert {row["provider"] for row in view(run, "steps")} >= {"eager", "inductor"}
