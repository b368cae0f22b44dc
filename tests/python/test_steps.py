"""Where steps end."""

import itertools
import types

import forked
import pytest
import torch
from support import CASES, CPU_ONLY, cli, view
from torch.optim.optimizer import register_optimizer_step_post_hook

from fusescope.watch import steps
from fusescope.watch.events import Listener
from fusescope.watch.hooks import Watch


@pytest.fixture
def watched(monkeypatch):
    """Each look at its clock takes a second."""
    monkeypatch.setattr(steps, "time", types.SimpleNamespace(monotonic=itertools.count().__next__))
    heard = types.SimpleNamespace(ends=[], notices=[])
    heard.listener, heard.watch = Listener(), Watch.of_this_process()
    heard.listener.step_ends, heard.listener.notice = heard.ends.append, heard.notices.append
    heard.watch.add(heard.listener)
    heard.steps = heard.watch.steps
    yield heard
    heard.watch.remove(heard.listener)


def new_optimizer():
    weight = torch.ones(1, requires_grad=True)
    return weight, torch.optim.SGD([weight], 0.1)


def test_a_skipped_step_is_a_step(tmp_path):
    regions, _ = forked.captured(tmp_path, CASES / "skipped_step.py")
    assert {row["calls"] for row in regions} == {1}


@pytest.mark.slow
def test_an_optimizer_that_never_steps_is_given_up(tmp_path):
    options = ["--no-whole-step", "--providers", "eager"]
    said = cli("record", *options, CASES / "never_steps.py", cwd=tmp_path, **CPU_ONLY).stderr
    assert "steps are counted by calls" in said
    assert [row["calls"] for row in view(tmp_path / "never_steps.fusescope")] == [1]


def test_of_two_scaled_optimizers_one_counts(watched):
    pairs, scaler = [new_optimizer(), new_optimizer()], torch.amp.GradScaler("cpu")
    for factor in (torch.inf, 1, torch.inf):
        for weight, optimizer in pairs:
            optimizer.zero_grad()
            scaler.scale(weight * factor).backward()
            scaler.step(optimizer)
        scaler.update()
    assert watched.ends == [(1, "skipped"), (2, "optimizer"), (3, "skipped")]


def test_an_optimizer_that_steps_seldom_does_not_stay_the_leader(watched):
    (_, often), (_, seldom) = new_optimizer(), new_optimizer()
    for number in range(12):
        often.step()
        if number % 10 == 0:
            seldom.step()
    assert len(watched.ends) == 10  # Two are left out while it finds that out.


def test_a_long_accumulation_is_one_step_and_endless_evaluation_is_many(watched):
    _, optimizer = new_optimizer()
    for _ in range(400):
        watched.steps.call_begins("model")
    optimizer.step()
    assert watched.ends == [(1, "optimizer")]
    with torch.no_grad():
        for _ in range(400):
            watched.steps.call_begins("model")
    assert watched.ends[1] == (2, "calls")
    assert "counted by calls" in watched.notices[-1]


def test_the_callback_may_remove_the_hooks(watched):
    watched.listener.step_ends = lambda _: watched.watch.remove(watched.listener)
    _, optimizer = new_optimizer()
    with register_optimizer_step_post_hook(lambda *_: None):
        optimizer.step()
        optimizer.step()
    assert watched.steps.count == 1
