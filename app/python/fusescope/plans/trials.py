"""Times what a plan chooses among: each graph under each provider, and each attention call's back ends."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from fusescope import native, sampling
from fusescope.capture.replay import Modes
from fusescope.capture.step_providers import SeenGraph, StepProvider
from fusescope.native import Json
from fusescope.plans import graphs
from fusescope.plans.agreement import disagreement

# The math back end holds all the scores at once.
_MOST_SCORES = 1 << 28


def _with_backward(
    function: Callable[..., Any], args: Any, kwargs: Json, modes: Modes, has_backward: bool
) -> Callable[[], list[torch.Tensor]]:
    leaves = [
        leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.requires_grad
    ]

    def call() -> list[torch.Tensor]:
        torch.compiler.cudagraph_mark_step_begin()
        with modes.entered():
            outputs = [
                leaf for leaf in tree_leaves(function(*args, **kwargs)) if isinstance(leaf, torch.Tensor)
            ]
        differentiable = [output for output in outputs if output.requires_grad and has_backward]
        # Any values will do for the gradients, and the outputs' own are at hand.
        seeds = [output.detach() for output in differentiable]
        gradients = torch.autograd.grad(differentiable, leaves, seeds, allow_unused=True) if seeds else ()
        return [*outputs, *(gradient for gradient in gradients if gradient is not None)]

    return call


def _stand_in(node: fx.Node) -> Any:
    like = graphs.example_of(node)
    if not isinstance(like, torch.Tensor):
        return like
    length = 1 + sum(
        (int(size) - 1) * int(step) for size, step in zip(like.shape, like.stride(), strict=True)
    )
    values = torch.randn(length, device=like.device)
    values = values > -3 if like.dtype == torch.bool else values.to(like.dtype)
    return values.as_strided([*map(int, like.shape)], [*map(int, like.stride())]).requires_grad_(
        like.requires_grad
    )


def _time_attention(node: fx.Node, modes: Modes, has_backward: bool) -> dict[str, Json]:
    args, kwargs = fx.node.map_arg((node.args, node.kwargs), _stand_in)
    query, key = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)][:2]
    is_random = kwargs.get("dropout_p", args[4] if len(args) > 4 else 0) > 0
    names = ["default", *(graphs.ATTENTION_BACKENDS if query.is_cuda else ["flash", "math"])]
    if query[..., 0].numel() * key.shape[-2] > _MOST_SCORES:
        names.remove("math")
    results: dict[str, Json] = {}
    workloads = {}
    expected = None
    for name in names:
        call = _with_backward(graphs.attention_under(name), args, kwargs, modes, has_backward)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # A back end that cannot run says why for each of the others.
                actual = call()
        except RuntimeError as error:
            results[name] = {"status": native.status_of(error, "cannot run")}
            continue
        expected = expected or actual
        if not is_random and (difference := disagreement(actual, expected).failure):
            results[name] = {"status": f"wrong values: {difference}"}
        else:
            workloads[name] = sampling.Workload(call)
    for name, timed in zip(
        workloads, sampling.sample(str(query.device), list(workloads.values()), only=["warm"]), strict=True
    ):
        results[name] = {
            "status": timed["status"],
            "samples_ns": [1000 * us for us in sampling.valid_us(timed["series"][0])],
        }
    return results


def attention_trials(seen: Iterable[SeenGraph], has_backward: bool) -> list[Json]:
    subjects: dict[str, Json] = {}
    results: dict[str, dict[str, Json]] = {}
    for graph in seen:
        for node in graphs.attention_calls(graph.module):
            subject = graphs.attention_id(node)
            if subject not in subjects:
                subjects[subject] = {
                    "kind": "attention",
                    "subject": subject,
                    "family": graphs.attention_family(node),
                    "description": graphs.attention_text(node),
                    "calls": 0,
                }
                results[subject] = _time_attention(node, graph.modes, has_backward)
            subjects[subject]["calls"] += graph.calls
    return [
        subjects[subject] | result | {"candidate": name}
        for subject, own in results.items()
        for name, result in own.items()
    ]


def graph_trials(
    providers: dict[str, StepProvider],
    steps: dict[str, Json],
    device: str,
    has_backward: bool,
    restore: Callable[[], None],
) -> list[Json]:
    """A step of one graph has timed that graph already."""
    seen = next((provider.graphs for provider in providers.values() if provider.graphs), {})
    trials = []
    for subject, graph in seen.items():
        runnable = {
            name: graph.module.forward if name == "eager" else provider.graphs[subject].compiled
            for name, provider in providers.items()
            if name == "eager" or subject in provider.graphs
        }
        profiles: Sequence[Json] = [steps[name] for name in runnable]
        if len(seen) > 1:
            calls = (
                _with_backward(function, graph.arguments, {}, graph.modes, has_backward)
                for function in runnable.values()
            )
            profiles = _profile_all(device, [sampling.Workload(call, restore) for call in calls])
        for name, profile in zip(runnable, profiles, strict=True):
            samples_ns = [ns / (1 if len(seen) > 1 else graph.calls) for ns in profile.get("steps_ns", [])]
            described = {
                "kind": "graph",
                "subject": subject,
                "family": graphs.graph_family(graph.module),
                "description": graphs.graph_text(graph.module),
                "calls": graph.calls,
            }
            trials.append(
                described | {"candidate": name, "status": profile["status"], "samples_ns": samples_ns}
            )
    return trials


def _profile_all(device: str, workloads: list[sampling.Workload]) -> list[Json]:
    try:
        return sampling.profile_steps(device, workloads)
    except Exception as error:
        return [{"status": native.status_of(error, "cannot run on its own")}] * len(workloads)
