"""A training that is drawn from a seed, and that changes its ways long after any trial would have ended.

    python late_changes.py SEED [DEVICE [DTYPE]]

It writes checkpoint.pt on the way, and result.pt at the end.
"""

import copy
import random
import sys
import time
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import prune

STEPS, FIRST_CHANGE, WIDTH = 36, 8, 8
EPSILON = 1e-4  # With less, Adam makes a whole step of the rounding in a gradient that should be 0.


def layer_of(kind):
    if kind == "convolution":
        return nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Tanh(), nn.Conv2d(4, 2, 1))
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.Tanh())


class Net(nn.Module):
    """`last` takes (batch, places, WIDTH). `spare` gives an output that the loss leaves out at first."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.scale = kind, 1.0
        self.layers = nn.ModuleList(layer_of(kind) for _ in range(2))
        self.last, self.spare = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)

    @property
    def first(self):
        return self.layers[0]

    def forward(self, x):
        hidden = self.layers[1](self.first(x))
        if self.kind == "attention":
            places = torch.arange(x.shape[2], device=x.device)
            hidden = F.scaled_dot_product_attention(hidden, hidden, hidden, places[:, None] >= places)
            hidden = hidden.contiguous()
        hidden = hidden.view(len(x), -1, WIDTH)
        logits = self.last(hidden) * self.scale
        return logits, (logits - x.view_as(logits).sin()).square().mean(), self.spare(hidden)


class Items(torch.utils.data.Dataset):
    def __init__(self, count):
        self.items, self.gain, self.noise = torch.randn(count, 2, 4, WIDTH), 1.0, None

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        time.sleep(2e-4)
        return index, self.items[index] * self.gain + (self.noise.random() if self.noise else 0)


class Training:
    """Each method without an underscore is a change, which holds from when it is called."""

    def __init__(self, draw, device):
        self.device, self.log = device, {"order": [], "kept": [], "seen": []}
        self.model = Net(draw.choice(["convolution", "attention", "plain"])).to(device)
        self.model.first[0].requires_grad_(draw.random() < 0.5)
        self.optimizer = draw.choice([
            lambda weights: torch.optim.SGD(weights, 0.03, momentum=0.9, weight_decay=0.01),
            lambda weights: torch.optim.Adam(weights, 0.01, eps=EPSILON),
            lambda weights: torch.optim.AdamW(weights, 0.01, eps=EPSILON, weight_decay=0.1),
        ])(self.model.parameters())  # fmt: skip
        is_scaled = draw.random() < 0.3 and torch.get_default_dtype() == torch.float32
        self.scaler = torch.amp.GradScaler(device, init_scale=4.0, enabled=is_scaled)
        self.loader = torch.utils.data.DataLoader(Items(48), 4, shuffle=True)
        self.batches, self.ways, self.average, self.limit = iter(()), set(), None, 0.5

    def unfreeze(self):
        self.model.requires_grad_(True)

    def freeze(self):
        self.model.last.bias.requires_grad_(False)

    def add_forward_hook(self):
        self.model.first[0].register_forward_hook(lambda _, __, output: output * 0.5)

    def add_backward_hook(self):
        self.model.first[1].register_full_backward_pre_hook(lambda _, gradients: (gradients[0] * 2,))

    def add_gradient_hook(self):
        self.model.first[1].weight.register_hook(lambda gradient: -gradient)

    def prune_weights(self):
        prune.l1_unstructured(self.model.first[0], "weight", 0.5)

    def swap_module(self):
        self.model.first[2] = nn.Softsign()

    def replace_head(self):
        self.model.last = nn.Linear(WIDTH, WIDTH).to(self.device)
        self.optimizer.add_param_group({"params": self.model.last.parameters(), "lr": 0.02})

    def replace_data(self):
        self.model.last.weight.data = self.model.last.weight.data.flip(0)

    def change_attribute(self):
        self.model.scale = 0.7

    def freeze_statistics(self):
        self.model.first.eval()

    def change_rates(self):
        self.optimizer.param_groups[0]["lr"] /= 3
        self.limit = 0.1

    def average_weights(self):
        self.average = copy.deepcopy(self.model.last)

    def copy_model(self):
        if not prune.is_pruned(self.model):  # torch cannot copy that.
            twin = copy.deepcopy(self.model)
            nn.init.zeros_(twin.last.weight)
            self.log["seen"].append(twin(self._batch())[0].detach())

    def evaluate(self):
        modes = {module: module.training for module in self.model.modules()}
        with torch.no_grad():
            self.log["kept"] += [self.model.eval()(self._batch()[:size])[0] for size in (4, 3)]
        for module, is_training in modes.items():
            module.training = is_training

    def generate(self):
        x = self._batch()[:2]
        with torch.no_grad():
            for _ in range(3):
                x = torch.cat([x, self.model(x)[0].view_as(x)[:, :, -1:]], 2)
        self.log["seen"].append(x)

    def make_new_loader(self):
        self.loader, self.batches = torch.utils.data.DataLoader(Items(45), 5, shuffle=True), iter(())

    def change_dataset(self):
        self.loader.dataset.gain = 1.5

    def start_noise(self):
        self.loader.dataset.noise = random.Random(0)

    def load_checkpoint(self):
        torch.save(
            {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}, "checkpoint.pt"
        )
        self._step()
        saved = torch.load("checkpoint.pt")
        self.model.load_state_dict(saved["model"])
        self.optimizer.load_state_dict(saved["optimizer"])

    def _batch(self):
        if (batch := next(self.batches, None)) is None:
            self.batches = iter(self.loader)
            batch = next(self.batches)
        self.log["order"] += batch[0].tolist()
        return batch[1].to(self.device)

    def _loss(self):
        x = self._batch().requires_grad_("differentiate twice" in self.ways)
        logits, loss, spare = self.model(x)
        if "keep outputs" in self.ways:
            self.log["kept"].append(logits.detach())
        if "use the spare output" in self.ways:
            loss = loss + spare.square().mean()
        if "call twice" in self.ways:
            loss = loss + self.model(x * 0.5)[1]
        if "keep a graph" in self.ways:
            self.log["seen"] += torch.autograd.grad(loss, self.model.last.weight, retain_graph=True)
        if "look at an output's gradient" in self.ways:
            self.log["seen"] += torch.autograd.grad(loss, logits, retain_graph=True)
        # Fused attention has no second derivative, with or without a plan.
        if x.requires_grad and self.model.kind != "attention":
            loss = loss + torch.autograd.grad(loss, x, create_graph=True)[0].square().sum()
        return loss

    def _step(self):
        for _ in range(1 + ("accumulate" in self.ways)):
            self.scaler.scale(self._loss()).backward()
        if "clip, and go on" in self.ways:
            loss = self.scaler.scale(self._loss())
            nn.utils.clip_grad_norm_(self.model.parameters(), self.limit)
            loss.backward()
        self.scaler.unscale_(self.optimizer)
        if "view gradients early" in self.ways:
            self.log["kept"].append(self.model.last.weight.grad[0])
        nn.utils.clip_grad_norm_(self.model.parameters(), self.limit)
        if "keep gradients" in self.ways:
            self.log["kept"].append(self.model.last.weight.grad)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        if "look at gradients late" in self.ways:
            self.log["seen"].append(torch.tensor(self.model.last.weight.grad.tolist()))
        self.model.zero_grad(set_to_none="zero in place" not in self.ways)
        if self.average:
            self.average.weight.data.lerp_(self.model.last.weight.data, 0.1)


WAYS = [
    *("keep outputs", "keep gradients", "keep a graph", "use the spare output", "call twice", "accumulate"),
    *("differentiate twice", "look at an output's gradient", "zero in place"),
    *("clip, and go on", "view gradients early", "look at gradients late"),
]
CHANGES = [name for name in vars(Training) if not name.startswith("_")] + WAYS
CHANGES_PER_SEED = 4


def changes_of(seed):
    """Seeds in a row go through all changes before any comes again."""
    cycle, place = divmod(seed, -(-len(CHANGES) // CHANGES_PER_SEED))
    shuffled = random.Random(cycle).sample(CHANGES, len(CHANGES))
    own = (shuffled * 2)[place * CHANGES_PER_SEED :][:CHANGES_PER_SEED]
    return dict(zip(random.Random(seed).sample(range(FIRST_CHANGE, STEPS - 4), len(own)), own, strict=True))


def main(seed, device="cpu", dtype="float64"):
    torch.manual_seed(seed := int(seed))
    torch.set_default_dtype(getattr(torch, dtype))
    if dtype == "float64":  # torch 2.11 cannot compile the backward of the CPU's flash attention for it.
        torch.backends.cuda.enable_flash_sdp(False)
    graph = torch.cuda.CUDAGraph
    replay = mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay).start()
    training, changes = Training(random.Random(seed), device), changes_of(seed)
    print(training.model.kind, type(training.optimizer).__name__, sorted(changes.items()))
    for step in range(STEPS):
        if changes.get(step) in WAYS:
            training.ways.add(changes[step])
        elif step in changes:
            getattr(training, changes[step])()
        training._step()
    parts = {"model": training.model, "optimizer": training.optimizer, "average": training.average}
    torch.save(training.log | {name: own.state_dict() for name, own in parts.items() if own}, "result.pt")
    if replay.called:
        print("CUDA graphs were replayed.")


if __name__ == "__main__":
    main(*sys.argv[1:])
