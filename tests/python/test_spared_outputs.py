"""Logits beside a loss cost a compiled backward nothing, and still give the right gradient when asked."""

import copy
import functools

import pytest
import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor.compile_fx import compile_fx

from fusescope.switches.guards.compiling import Compiler
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.recording import copy_with_strides
from fusescope.switches.guards.spared_outputs import SparingGraph


class Model(nn.Sequential):
    def __init__(self, dropout=0.5):
        super().__init__(nn.Linear(8, 16), nn.Dropout(dropout), nn.Tanh(), nn.Linear(16, 5))

    def forward(self, x, labels):
        logits = super().forward(x)
        return nn.functional.cross_entropy(logits, labels), logits


def loss_alone(loss, logits):
    loss.backward()


def both(loss, logits):
    (loss + logits.logsumexp(1).square().mean()).backward()


def logits_alone(loss, logits):
    logits.sum().backward()


def gradient_of_logits(loss, logits):
    logits.retain_grad()
    loss.backward()
    return logits.grad


def twice(loss, logits):
    logits.square().sum().backward(retain_graph=True)
    loss.backward()


def gradients(model, use, compile_graph=None):
    """Of four steps, of which the third has the use."""
    model, guard = copy.deepcopy(model), Guard("compile")
    if compile_graph:
        Compiler(guard, functools.partial(SparingGraph, compile_graph=compile_graph, guard=guard)).compile(
            model
        )
    torch.manual_seed(0)
    found = []
    for own in (loss_alone, loss_alone, use, loss_alone):
        model.zero_grad()
        found += [
            own(*model(torch.randn(4, 8), torch.arange(4))),
            *(each.grad for each in model.parameters()),
        ]
    assert guard.reason_to_stay_aside is None
    return found


@pytest.mark.parametrize("use", [loss_alone, both, logits_alone, gradient_of_logits, twice])
def test_gradients_are_those_of_the_eager_model(monkeypatch, use):
    monkeypatch.setattr(SparingGraph, "LARGE_BYTES", 0)
    tangent_counts = []

    def backward(graph, _):
        tangent_counts.append(sum(node.name.startswith("tangents") for node in graph.graph.nodes))
        return graph

    model = Model(0 if use is gradient_of_logits else 0.5)
    backend = aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=backward)
    torch.testing.assert_close(gradients(model, use, backend), gradients(model, use))
    assert tangent_counts[0] == 1
    assert (len(tangent_counts) == 1) == (use is loss_alone)


def test_a_script_that_reads_the_gradient_of_logits_under_dropout_is_left_alone():
    model, guard = Model(), Guard("compile")
    backend = functools.partial(
        SparingGraph, compile_graph=torch._dynamo.lookup_backend("aot_eager"), guard=guard
    )
    Compiler(guard, backend).compile(model)
    gradient_of_logits(*model(torch.randn(4, 8), torch.arange(4)))
    assert "depends on chance" in guard.reason_to_stay_aside


@pytest.mark.slow
def test_inductor_draws_the_same_masks_when_the_call_is_made_again(monkeypatch):
    model = Model()
    whole = gradients(model, both, compile_fx)
    monkeypatch.setattr(SparingGraph, "LARGE_BYTES", 0)
    torch.testing.assert_close(gradients(model, both, compile_fx), whole)


def test_the_copy_of_a_replayed_output_keeps_its_padding():
    base = torch.rand(4, 8)
    copied = copy_with_strides(base[:, :5])
    assert (copied.stride(), copied.equal(base[:, :5])) == ((8, 1), True)
    assert copied.data_ptr() != base.data_ptr()
    assert copy_with_strides(base[:1].expand(3, 8)).equal(base[:1].expand(3, 8))


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_weights_that_are_added_up_get_gradients_of_their_own(is_real):
    def as_inductor_does(graph, _):
        return make_boxed_func(
            lambda *inputs: [own if own is None else own.detach() for own in graph(*inputs)]
        )

    imitation = aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=as_inductor_does)
    backend = functools.partial(
        SparingGraph, compile_graph=compile_fx if is_real else imitation, guard=Guard("")
    )
    x, first, second = torch.rand(4, 8), *(nn.Parameter(torch.rand(8)) for _ in range(2))
    for _ in range(2):
        torch.compile(lambda: (x * (first + second)).sum(), backend=backend)().backward()
    torch.testing.assert_close([first.grad, second.grad], [2 * x.sum(0)] * 2)
