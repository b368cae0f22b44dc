"""What a confirming run notes of its steps, though it hears only of models."""

import json

import torch

from fusescope.agent.long_trial import LongTrial
from fusescope.spool import Spool
from fusescope.watch.hooks import Watch


def steps_with_events(folder, script, steps):
    request = {"watch_s": 1000, "checked_steps": 0, "steps_before_turn": 4, "steps_per_turn": None}
    request |= {"obstacles_to": [], "without_chance": False, "seeds": [], "batch_divisor": 1}
    settings = {"steps": steps, "trial": request | {"limit_bytes": None, "nudge": 0}}
    settings |= dict.fromkeys(("script_steps", "plan", "eager", "waits_for_turn", "times_graphs"))
    with LongTrial(Watch.of_this_process(), Spool(folder), lambda: None, settings):
        script()
    [sent] = folder.glob("*.jsonl")
    [result] = [own["result"] for own in map(json.loads, sent.read_text().splitlines()) if "result" in own]
    assert len(result["steps"]) == steps
    return [index for index, step in enumerate(result["steps"]) if step["has_event"]]


def test_evaluating_saving_and_starting_workers_are_events_but_a_teacher_is_not(tmp_path):
    backward, next_batch = (
        torch.autograd._engine_run_backward,
        torch.utils.data.dataloader._BaseDataLoaderIter.__next__,
    )

    def train():
        model, teacher = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
        optimizer = torch.optim.SGD(model.parameters())
        loader = torch.utils.data.DataLoader(torch.ones(12, 2), num_workers=1)
        for step, x in enumerate(x for _ in range(2) for x in loader):
            with torch.no_grad():
                target = teacher(x)
                if step == 7:
                    model(x)
            if step == 9:
                torch.save(model.state_dict(), tmp_path / "saved")
                assert torch.autograd._engine_run_backward is backward
                assert torch.utils.data.dataloader._BaseDataLoaderIter.__next__ is next_batch
            (model(x) - target).sum().backward()
            optimizer.step()

    assert steps_with_events(tmp_path, train, 20) == [7, 9, 12]


def test_reading_a_prompt_is_an_event(tmp_path):
    @torch.no_grad()
    def generate():
        model = torch.nn.Embedding(4, 2)
        for step in range(21):
            model(torch.zeros(1, 1 if step % 8 else 5, dtype=torch.int64))

    assert steps_with_events(tmp_path, generate, 20) == [8, 16]
