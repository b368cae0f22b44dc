"""Calls graphs in many orders, with and without replays. Both must give the same values.

python replay_cases.py DEVICE COMPILER DRAWN_ORDERS
"""

import gc
import random
import sys
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from fusescope.switches.guards.cuda_graphs import CudaGraphs
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.recording import Recordable
from fusescope.switches.guards.replay_memory import is_lent

STEPS, LATE, WIDTH = 8, 5, 8
CASES = []
SHARES_A_GRADIENT = "inductor" not in sys.argv  # Its plain calls are wrong then.


def case(replays_in_last_step, reason=""):
    return lambda step: CASES.append((step, replays_in_last_step, reason))


def layer(x, weight, bias, more_bias):
    """Two weights get one and the same gradient, and the input's passes through."""
    hidden = F.dropout(
        torch.tanh(x @ weight) * (bias + (more_bias if SHARES_A_GRADIENT else 2 * more_bias)), 0.25
    )
    return x + hidden, hidden.square().mean()


def normalized(x, mean, variance, weight):
    return F.batch_norm(x, mean, variance, training=True) @ weight


@torch.library.custom_op("cases::waiting", mutates_args=())
def waiting(x: torch.Tensor) -> torch.Tensor:
    return x * x.sum().item()


@torch.library.custom_op("cases::refusing", mutates_args=())
def refusing(x: torch.Tensor) -> torch.Tensor:
    assert not (x.is_cuda and torch.cuda.is_current_stream_capturing())
    return x * 2


waiting.register_fake(torch.empty_like)
refusing.register_fake(torch.empty_like)


class Job:
    def __init__(self, compile_function, device):
        torch.manual_seed(0)
        self.device, self.seen, self.number, self.compile = device, [], 0, compile_function
        sizes = (WIDTH, WIDTH), (WIDTH,), (WIDTH,)
        self.layers = [[nn.Parameter(torch.randn(own, device=device)) for own in sizes] for _ in range(3)]
        self.weights = [own for weights in self.layers for own in weights]
        self.statistics = [torch.ones(WIDTH, device=device) for _ in range(2)]

    def batch(self, rows=4):
        return torch.randn(rows, WIDTH, device=self.device)

    def call(self, index=0, x=None):
        return self.compile(layer)(self.batch() if x is None else x, *self.layers[index])

    def update(self, index=None, rate=1):
        weights = [
            own for own in (self.weights if index is None else self.layers[index]) if own.grad is not None
        ]
        nn.utils.clip_grad_norm_(weights, 0.1)
        for own in weights:
            self.seen.append(own.grad.clone())
            own.data -= rate * own.grad
            own.grad = None


@case(2)
def plain(job):
    job.call()[1].backward()
    job.update()


@case(6)
def layers_in_a_row(job):
    job.call(2, job.call(1, job.call(0)[0])[0])[0].sum().backward()
    job.update()


@case(6)
def one_layer_three_times(job):
    job.call(0, job.call(0, job.call(0)[0])[0])[1].backward()
    job.update()


@case(6)
def accumulation(job):
    for _ in range(3):
        job.call()[1].backward()
    job.update()


@case(2)
def three_sizes(job):
    job.call(0, job.batch(2 + job.number % 3))[1].backward()
    job.update()


@case(2)
def short_batches_under_dynamic_sizes(job):
    x = job.batch(3 if job.number % 4 == 2 else 4)
    torch._dynamo.mark_dynamic(x, 0)
    job.call(0, x)[1].backward()
    job.update()


@case(9)
def adversaries(job):
    job.call(1)[1].backward()
    fake = job.call(0)[0]
    job.call(1, fake.detach())[1].backward()
    job.update(1)
    job.call(1, fake)[1].backward()
    job.update()
    job.fake = job.call(0)[0] if job.number % 3 == 1 else None


@case(4)
def evaluation(job):
    with torch.inference_mode():
        job.seen += job.call()
    job.call()[1].backward()
    job.update()
    with torch.no_grad():
        job.seen += job.call()


@case(4)
def order_changed_late(job):
    losses = [job.call(index)[1] for index in range(2)]
    for loss in losses if job.number >= LATE else reversed(losses):
        loss.backward()
    job.update()


@case(2)
def late_second_loss(job):
    output, loss = job.call()
    (loss + output.sum() if job.number == LATE else loss).backward()
    job.update()


@case(2)
def output_kept_late(job):
    output, loss = job.call()
    job.seen += [output.detach()[:1]] * (job.number >= LATE)
    loss.backward()
    job.update()


@case(2)
def output_changed_late(job):
    output, _ = job.call()
    (output.mul_(2) if job.number >= LATE else output).sum().backward()
    job.update()


@case(2)
def gradient_kept_late(job):
    job.call()[1].backward()
    job.seen += [job.weights[0].grad] * (job.number >= LATE)
    job.update()


@case(2)
def gradients_of_the_last_step(job):
    job.gradients = torch.autograd.grad(job.call()[1], job.layers[0])
    job.seen.append(job.gradients[0].clone())
    assert job.number < LATE or not is_lent(job.gradients[0])


@case(4)
def weight_gathered_again_for_backward(job):
    loss, weight = job.call(0, job.call(1)[0])[1], job.weights[0]
    if job.number == LATE:
        values, storage = weight.detach().clone(), weight.untyped_storage()
        weight.data.fill_(torch.nan)
        storage.resize_(2 * storage.nbytes())
        weight.data.copy_(values)
    loss.backward()
    job.update()


@case(2)
def weight_moved(job):
    job.call()[1].backward()
    job.update()
    job.weights[0].data = job.weights[0].data.clone()


@case(2)
def overlapping_input(job):
    job.call(0, job.batch(1).expand(4, WIDTH))[1].backward()
    job.update()


@case(2)
def padded_output(job):
    output = job.compile(lambda x, weight: (x @ weight)[:, :5])(job.batch(), job.weights[0])
    job.seen += [output.detach(), torch.tensor(output.stride())]
    output.square().sum().backward()
    job.update()


@case(2)
def statistics_that_are_no_buffers(job):
    job.compile(normalized)(job.batch(), *job.statistics, job.weights[0]).square().sum().backward()
    job.seen.append(job.statistics[0].clone())
    job.update()


@case(0)
def view_of_an_input(job):
    x = job.batch()
    job.compile(lambda x: (x[0], x * 2))(x)[0].zero_()
    job.seen.append(x)


@case(0)
def checkpointed(job):
    checkpoint(job.call, 0, job.batch(), use_reentrant=False)[1].backward()
    job.update()


@case(0, "the script keeps a graph")
def graph_kept_late(job):
    output, loss = job.call()
    job.seen.append(output.detach())
    if job.number == LATE:
        loss.backward(retain_graph=True)
    loss.backward()
    job.update()


@case(0, "a graph could not be captured")
def waits_for_the_device(job):
    job.seen.append(job.compile(lambda x: waiting(x) + torch.rand_like(x))(job.batch()))


@case(0, "a graph could not be captured")
def refuses_in_python(job):
    job.seen.append(job.compile(lambda x: refusing(x + torch.rand_like(x)))(job.batch()))


def drawn_order(seed):
    """The steps share most of their actions, so that recordings are used again."""
    draw = random.Random(seed)
    usual = [(draw.random(), draw.randrange(3), draw.randrange(12)) for _ in range(8)]

    def step(job):
        late, pending = random.Random(seed * STEPS + job.number), vars(job).setdefault("pending", [])
        for action in usual:
            kind, index, choice = (late.random(), *action[1:]) if late.random() < 0.15 else action
            if kind < 0.35 or not pending:
                pending.append(job.call(index, job.batch(3 + choice % 2)))
            elif kind < 0.5:
                pending.append(job.call(index, pending.pop(choice % len(pending))[0]))
            elif kind < 0.85:
                pending.pop(choice % len(pending))[choice // 6].sum().backward()
            elif kind < 0.9:
                job.seen.append(pending.pop(choice % len(pending))[0].detach())
            else:
                job.update(index, rate=0)  # A backward that is still to come needs its weights.

    step.__name__ = f"drawn order {seed}"
    return step


def values_and_replays(step, backend, device, replay):
    torch._dynamo.reset()
    job = Job(lambda function: torch.compile(function, backend=backend, dynamic=False), device)
    for job.number in range(STEPS):
        replay.reset_mock()
        step(job)
    return [*job.seen, *job.weights], replay.call_count


def main(device, compiler, drawn_orders):
    torch.set_default_dtype(torch.float64)
    Recordable.LARGE_BYTES = 64
    torch._functorch.config.donated_buffer = False  # As a script that keeps a graph has to
    graph = torch.cuda.CUDAGraph
    replay = mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay).start()
    compile_graph = torch._dynamo.lookup_backend(compiler)
    drawn_replays = 0
    for step, replays, reason in [
        *CASES,
        *((drawn_order(own), None, "") for own in range(int(drawn_orders))),
    ]:
        expected, _ = values_and_replays(step, compile_graph, device, replay)
        guard = Guard(step.__name__)
        found, count = values_and_replays(step, CudaGraphs(guard, compile_graph), device, replay)
        print(step.__name__, count, flush=True)
        assert (guard.reason_to_stay_aside or "").partition(" (")[0] == reason
        assert replays in (count, None)
        drawn_replays += count if replays is None else 0
        del guard
        replay.reset_mock()
        torch._dynamo.reset()
        gc.collect()  # What the script has kept must outlast the graphs.
        torch.cuda.empty_cache()
        torch.testing.assert_close(found, expected)
    assert drawn_replays >= 3 * int(drawn_orders)


if __name__ == "__main__":
    main(*sys.argv[1:])
