"""Replays a compiled graph as a CUDA graph. Each step overwrites the memory that the last one gave out."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn
from torch._inductor.compile_fx import compile_fx
from torch.multiprocessing.reductions import StorageWeakRef

from fusescope.adapters.graphs import copy_of
from fusescope.switches.guards.graph import GuardedGraph
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.replay_memory import ReplayMemory


def copy_with_strides(tensor: torch.Tensor) -> torch.Tensor:
    """A later graph would compile anew, for changing sizes, once it got the padded original."""
    if tensor.is_contiguous() or torch._debug_has_internal_overlap(tensor) == 1:
        return tensor.clone()
    return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)


class CudaGraphs:
    """A back end for torch.compile. `like_eager` is for a script that would otherwise not be compiled."""

    _MOST_CALLS_WITHOUT_BACKWARD = 64

    def __init__(self, guard: Guard, like_eager: bool = True, options: dict[str, Any] | None = None) -> None:
        self.guard, self.like_eager, self.options = guard, like_eager, options or {}
        self.graphs = 0
        self.calls_without_backward = 0
        self._has_training_graph = False
        self._memory = ReplayMemory()
        # Of all graphs, since a call of one model also ends the life of another's gradients
        self._parameters: weakref.WeakValueDictionary[int, nn.Parameter] = weakref.WeakValueDictionary()

    def __call__(self, graph: fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        trains = torch.is_grad_enabled() and any(torch.is_tensor(own) and own.requires_grad for own in inputs)
        self._has_training_graph |= trains
        if any(isinstance(own, torch.SymInt) for own in inputs):
            self.guard.say("leaves out a graph whose sizes change")
        elif any(torch.is_tensor(own) and own.is_cpu for own in inputs):  # Its backward can crash.
            self.guard.say("leaves out a graph that takes a changing number, or a tensor on the CPU")
        elif self.guard.reason_to_stay_aside is None and (trains or not self._has_training_graph):
            self._parameters.update((id(own), own) for own in inputs if isinstance(own, nn.Parameter))
            self.graphs += 1
            return _ReplayedGraph(self, graph, inputs)
        return self.without_replay(graph, inputs)

    def compile_graph(self, graph: fx.GraphModule, inputs: list[Any], replays: bool = False) -> Any:
        return compile_fx(graph, inputs, config_patches=self.options | {"triton.cudagraphs": replays})

    def without_replay(self, graph: fx.GraphModule, inputs: list[Any]) -> Any:
        if not self.like_eager:
            return self.compile_graph(graph, inputs)
        return GuardedGraph(graph, inputs, self.compile_graph, Guard(self.guard.name))

    def check_before_replay(self, device: torch.device, inputs: tuple[Any, ...]) -> None:
        if self.calls_without_backward > self._MOST_CALLS_WITHOUT_BACKWARD:
            self.guard.step_aside("the model is called again and again without a backward")
        if self._memory.is_held(device):
            # A module that has been swapped in needs no compiling, and so is new here.
            self._parameters.update((id(own), own) for own in inputs if isinstance(own, nn.Parameter))
            self._copy_gradients_out()
            if self._memory.is_held(device):
                self.guard.step_aside("the script keeps a tensor or a graph that a replay would overwrite")

    @torch.no_grad()
    def _copy_gradients_out(self) -> None:
        """Those that accumulate. Later ones are added to the copies in place."""
        holders = [own for own in self._parameters.values() if own.grad is not None]
        for holder, copy in zip(
            holders, holders and torch._foreach_mul([own.grad for own in holders], 1), strict=True
        ):
            holder.grad = copy


class _ReplayedGraph(GuardedGraph):
    """The script gets copies of the outputs, except of large ones that it has been seen to drop at once."""

    _LARGE_BYTES, _CALLS_TO_WATCH = 1 << 24, 4

    def __init__(self, owner: CudaGraphs, graph: fx.GraphModule, inputs: list[Any]) -> None:
        self._owner = owner
        self._plain: Callable[..., Any] | None = None
        self._device = next((own.device for own in inputs if torch.is_tensor(own) and own.is_cuda), None)
        given = {self._memory_of(node) for node in graph.graph.find_nodes(op="placeholder")}
        self._needs_copy = [
            self._memory_of(node) not in {None, *given} for node in graph.graph.output_node().args[0]
        ]
        self._calls = 0
        self._watched: list[tuple[int, StorageWeakRef]] = []
        self._kept: set[int] = set()
        super().__init__(
            graph, inputs, functools.partial(owner.compile_graph, replays=True), owner.guard, owner.like_eager
        )

    @staticmethod
    def _memory_of(node: Any) -> int | None:
        value: Any = getattr(node, "meta", {}).get("example_value")
        return (
            value.untyped_storage()._cdata
            if torch.is_tensor(value) and value.layout == torch.strided
            else None
        )

    def __call__(self, *args: Any) -> Any:
        if self._device and self.guard.reason_to_stay_aside is None:
            self._owner.check_before_replay(self._device, args)
            self._owner.calls_without_backward += bool(self.reach)
        return super().__call__(*args)

    def run_aside(self, args: tuple[Any, ...]) -> Any:
        if self._plain is None:
            self._plain = self._owner.without_replay(copy_of(self.eager), list(args))
        return self._plain(*args)

    def handed_out(self, outputs: list[Any]) -> list[Any]:
        self._calls += 1
        if self._calls <= self._CALLS_TO_WATCH:
            self._kept |= {place for place, storage in self._watched if not storage.expired()}
        if self._calls == self._CALLS_TO_WATCH:
            for place, _ in self._watched:
                self._needs_copy[place] = place in self._kept
        with torch.enable_grad():
            outputs = [
                copy_with_strides(own) if self._needs_copy[place] else own
                for place, own in enumerate(outputs)
            ]
        if self._calls < self._CALLS_TO_WATCH:
            self._watched = [
                (place, StorageWeakRef(own.untyped_storage()))
                for place, own in enumerate(outputs)
                if self._needs_copy[place] and own.nbytes >= self._LARGE_BYTES
            ]
        return outputs

    def refusal_of_backward(self, keeps_graph: bool) -> str | None:
        self._owner.calls_without_backward = 0
        # A replayed backward uses the memory of what the forward has saved for its own work.
        return super().refusal_of_backward(keeps_graph) or (
            "the script keeps a graph" if keeps_graph else None
        )
