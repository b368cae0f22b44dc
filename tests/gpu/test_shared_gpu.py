"""Another process on the same GPU. Run these with the GPU to yourself."""

import subprocess
import sys

import pytest
import torch
from support import cli, record, view, write_script

import fusescope

NEIGHBOUR = """
import torch
x = torch.rand(4096, 4096, device="cuda")
x @ x
print(flush=True)
input()
while True:
    x @ x
"""
TRAIN = """
import torch
model = torch.nn.Linear(4096, 4096, device="cuda")
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(1000):
    model(torch.ones(4096, 4096, device="cuda")).sum().backward()
    optimizer.step()
"""


@pytest.fixture
def wake_neighbour():
    command = [sys.executable, "-c", NEIGHBOUR]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as neighbour:
        neighbour.stdout.readline()
        yield lambda: neighbour.stdin.write(b"\n")
        neighbour.kill()


def test_only_a_neighbour_that_works_is_reported(wake_neighbour):
    x = torch.rand(1 << 24, device="cuda")

    def is_reported():
        return "shared GPU" in [row["kind"] for row in fusescope.benchmark(torch.sin, (x,)).problems]

    assert [is_reported() for _ in range(20)] == [False] * 20
    wake_neighbour()
    assert [is_reported() for _ in range(5)] == [True] * 5


def test_a_recording_beside_it_has_no_verdict(wake_neighbour, tmp_path):
    script = write_script(tmp_path, "import torch; torch.nn.Softsign()(torch.rand(1 << 26, device='cuda'))")
    wake_neighbour()
    run = record(tmp_path, "--regions", "fx", script, whole_step=True)
    assert [row["verdict"] for row in view(run)] == ["undecided"]
    assert len(view(run, "problems", kind="shared GPU")) == 1
    assert "other programs took the GPU" in cli("show", run, "summary").stdout


def test_the_real_step_and_a_plans_gain_are_doubted_only_beside_it(wake_neighbour, tmp_path):
    script = write_script(tmp_path, TRAIN)

    def doubts(name):
        cli("trace", "--for", 0, "-o", tmp_path / name, script)
        return view(tmp_path / name, "problems", kind="shared GPU")

    assert doubts("alone") == []
    wake_neighbour()
    assert len(doubts("shared")) == 1
    (tmp_path / "plan.json").write_text('{"format": 2, "switches": {"fused optimizer": {"use": "on"}}}')
    assert "Other programs took the GPU" in cli("apply", tmp_path / "plan.json", "--verify", script).stdout
