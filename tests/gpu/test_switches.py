"""The switches that need a GPU. `apply --verify` checks their values."""

import json

import pytest
from support import cli, write_script

TRAIN = """
import sys, torch
from torch import nn
from unittest import mock
graph = torch.cuda.CUDAGraph
replay = mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay).start()
torch.manual_seed(0)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Conv2d(8, 64, 3, padding=1), nn.Linear(64, 64)
    def forward(self, x):
        x = self.conv(x).flatten(2).mT[:, None].contiguous()
        places = torch.arange(x.shape[2], device=x.device)
        return self.out(nn.functional.scaled_dot_product_attention(x, x, x, places[:, None] >= places))
model = Model().cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
loader = torch.utils.data.DataLoader(torch.randn(640, 8, 8, 8), 8)
kept = []
for number, batch in enumerate(loader, 1):
    output = model(batch.cuda())
    kept.append(output.detach())
    output.square().mean().backward()
    if number % 2 == 0:
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
print(*(own.square().mean().item() for own in kept))
print(replay.called)
"""


def plan_of(folder, switches):
    uses = {name: {"use": use or "on"} for name, _, use in (own.partition(": ") for own in switches)}
    (folder / "plan.json").write_text(json.dumps({"format": 3, "switches": uses}))
    return folder / "plan.json"


def test_cuda_graphs_keep_accumulated_gradients_and_old_outputs(tmp_path):
    script = write_script(tmp_path, TRAIN)
    plain, graphed = (
        cli("apply", plan_of(tmp_path, switches), script).stdout.split()
        for switches in (["cudnn autotuner"], ["compile", "cuda graphs", "fused optimizer"])
    )
    assert (plain.pop(), graphed.pop()) == ("False", "True")
    assert list(map(float, graphed)) == pytest.approx(list(map(float, plain)), rel=0.01)


def test_a_large_output_that_is_kept_only_later_is_not_overwritten(tmp_path):
    source = """
        import torch
        torch.manual_seed(0)
        model, x, kept = torch.nn.Linear(8, 4096).cuda(), torch.randn(2048, 8).cuda(), []
        optimizer = torch.optim.SGD(model.parameters(), 100)
        def step(keeps):
            output = model(x)
            kept.extend([output.detach()[:1]] * keeps)
            output.square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        for number in range(16):
            step(number >= 12)
        print(*(own.square().sum().item() for own in kept))
    """
    script = write_script(tmp_path, source)
    plain, graphed = (
        cli("apply", plan_of(tmp_path, own), script) for own in ([], ["compile", "cuda graphs"])
    )
    assert "The switch" not in graphed.stderr
    assert list(map(float, graphed.stdout.split())) == pytest.approx(
        list(map(float, plain.stdout.split())), 1e-3
    )


def test_one_pass_leaves_the_gradients_of_a_cuda_graph_unscaled(tmp_path):
    look = "print(sys.modules['fusescope.switches.guards.late_scaling'].LateScaling.pending is not None); "
    source = TRAIN.replace("number % 2 == 0", "True").replace("optimizer.zero", look + "optimizer.zero")
    plan = plan_of(tmp_path, ["compile", "cuda graphs", "fused optimizer", "one-pass optimizer"])
    assert cli("apply", plan, write_script(tmp_path, source)).stdout.split()[8:80] == ["True"] * 72


@pytest.mark.parametrize(
    "switches",
    [
        ["compile", "cuda graphs", "constant mask", "fused optimizer", "one-pass optimizer"],
        ["channels_last", "cudnn autotuner", "tf32", "fused optimizer", "loader workers: 2"],
        ["compile", "autocast", "attention backend: efficient", "compiled clipping"],
        ["compile", "max-autotune"],
        ["compile", "thunder"],
    ],
    ids=", ".join,
)
def test_values_stay_right(request, tmp_path, switches):
    if "thunder" in switches:
        request.getfixturevalue("nvfuser")
    done = cli("apply", plan_of(tmp_path, switches), "--verify", write_script(tmp_path, TRAIN))
    print(done.stdout)
    assert "values agree" in done.stdout
