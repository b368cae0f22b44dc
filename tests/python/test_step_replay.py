"""Every replay starts from the state that the script's own call found, and leaves none changed."""

import collections
import random
import sys

import numpy as np
import pytest
import torch
from support import CASES, CPU_ONLY, record, view
from torch import nn

import fusescope
from fusescope.regions.capture.hooks import Hooks
from fusescope.regions.capture.replay import Replay, Step
from fusescope.regions.capture.session import Session

CALLS = 0


class Slotted:
    __slots__ = ("count",)


class Stateful(nn.Module):
    """Changes every kind of state in every call."""

    made = 0

    def __init__(self):
        super().__init__()
        self.mix, self.norm = nn.Linear(8, 8), nn.BatchNorm1d(8)
        self.register_buffer("rebound", torch.zeros(()))
        self.frozen = nn.Parameter(torch.zeros(100), requires_grad=False)
        self.moved = nn.Parameter(torch.zeros(100), requires_grad=False)
        self.bare, self.array, self.slotted = torch.zeros(100), np.zeros(2), Slotted()
        self.history = {"list": [], "deque": collections.deque(), "set": set()}
        self.generator, self.slotted.count, self.backwards = torch.Generator(), 0, 0
        self.norm.register_full_backward_hook(self.count_backward)

    def count_backward(self, *_):
        self.backwards += 1

    def forward(self, x, cache):
        global CALLS
        CALLS += 1
        type(self).made += 1
        setattr(self, f"seen{CALLS}", True)
        self.rebound = self.rebound + 1
        self.frozen.data.add_(1)
        self.moved.data = self.moved + 1
        self.bare[CALLS] = 1
        self.array += 1
        self.slotted.count += 1
        self.history["list"].append(random.random())
        self.history["deque"].append(np.random.rand())
        self.history["set"].add(torch.rand(1, generator=self.generator).item())
        cache.keys = torch.cat([cache.keys, self.mix(x)])  # No leaf, so it cannot be copied.
        return nn.functional.dropout(self.norm(self.mix(x))).sum() + self.rebound + len(cache.keys)

    def state(self):
        tensors = [*self.state_dict().values(), self.bare, self.generator.get_state(), torch.get_rng_state()]
        tensors += [weight.grad for weight in self.mix.parameters() if weight.grad is not None]
        return (
            [tensor.tolist() for tensor in tensors],
            (CALLS, self.made, self.slotted.count, self.backwards, self.array.tolist(), list(vars(self))),
            (repr(self.history), random.getstate(), np.random.get_state()[2], self.bare._version),
        )


class Cache:
    def __init__(self):
        self.keys = torch.ones(1, 8, requires_grad=True) * 2


def test_replays_repeat_the_scripts_call_and_hand_everything_back():
    model, cache, replay = Stateful(), Cache(), Replay()
    loss = replay.note_call(model, model, (torch.randn(4, 8), cache), {})
    loss.backward()
    before, keys = model.state(), cache.keys
    step = Step(replay.calls)
    step.learn()
    states = []
    for _ in range(3):
        step.restore()
        assert step.run([model]) == [loss]
        states.append(model.state()[:2])
    step.state.hand_back()
    assert states[0] == states[1] == states[2]
    assert model.state() == before
    assert cache.keys is keys


def test_record_leaves_the_model_as_one_call_would():
    def outcome(call):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout())
        losses, cache = [], torch.zeros(4, 8)

        def step(x):
            cache.add_(x)
            losses.append(model(x).sin().sum())
            losses[-1].backward()

        call(step, torch.randn(4, 8))
        return model.state_dict(), model[0].weight.grad, cache, losses, torch.get_rng_state()

    def recorded(step, x):
        run = fusescope.record(step, x, providers=["eager"], whole_step=True)
        assert {row["provider"] for row in run.view("steps") if row["step_us"]} == {"eager", "inductor"}

    torch.testing.assert_close(outcome(recorded), outcome(lambda step, x: step(x)))


def test_a_counter_on_the_module_invents_no_regions_or_failures(tmp_path):
    run = record(tmp_path, "--providers", "eager", CASES / "recompiles.py", whole_step=True, **CPU_ONLY)
    assert len(view(run)) == 4
    assert {row["provider"] for row in view(run, "steps") if row["step_us"]} == {"eager", "inductor"}
    assert view(run, "problems", kind="whole step") == []


@pytest.mark.parametrize("closes_in_a_call", [False, True])
def test_closed_hooks_leave_nothing_behind(tmp_path, closes_in_a_call):
    def patched():
        optimizer, scaler = torch.optim.Optimizer, torch.amp.GradScaler
        return torch.compile, nn.Module.__call__, optimizer.__init__, scaler.step, list(sys.meta_path)

    before, files = patched(), set()
    with Hooks(Session(str(tmp_path), "fx")) as hooks:
        function = torch.compile(lambda x: x.sin(), backend="eager")
        function(torch.ones(2))
        if closes_in_a_call:
            torch.compile(lambda: torch.compiler.disable(hooks.close)(), backend="eager")()
    assert patched() == before
    torch._dynamo.reset()
    function(torch.ones(2))
    sys.setprofile(lambda frame, *_: files.add(frame.f_globals.get("__name__", "")))
    function(torch.ones(2))
    sys.setprofile(None)
    assert not [name for name in files if name.startswith("fusescope")]
