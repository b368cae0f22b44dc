"""Replays graphs as CUDA graphs. A call that cannot be replayed is made as it would be without them."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx, nn
from torch._inductor.compile_fx import compile_fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.multiprocessing.reductions import StorageWeakRef

from fusescope.switches.guards.capturing import Capturer
from fusescope.switches.guards.guard import Guard, first_line_of
from fusescope.switches.guards.recording import Recordable, Recording
from fusescope.switches.guards.replay_memory import GraphPool, memory_of
from fusescope.switches.guards.rerun import written_inputs


def _obstacle_in(graph: fx.GraphModule, inputs: list[Any]) -> str | None:
    nodes = [
        node for part in graph.modules() if isinstance(part, fx.GraphModule) for node in part.graph.nodes
    ]
    values = [*inputs, *(node.meta.get("example_value") for node in nodes)]
    devices = {own.device for own in values if torch.is_tensor(own)}
    if [own.type for own in devices] != [Capturer.DEVICE_TYPE] or not all(
        isinstance(own, torch.Tensor | torch.SymInt) for own in inputs
    ):
        return "that takes a changing number, or works on the CPU"
    if any(free_unbacked_symbols(own) for own in values if isinstance(own, torch.Tensor | torch.SymInt)):
        return "whose sizes depend on values"
    for target in (node.target for node in nodes):
        kinds = (
            [getattr(target, own) for own in target]
            if isinstance(target, torch._ops.OpOverloadPacket)
            else [target]
        )
        if any(torch.Tag.cudagraph_unsafe in getattr(own, "tags", ()) for own in kinds):
            return f"that calls {target}"
    return None


def _is_plain_tensor(value: Any) -> bool:
    is_dense = type(value) in (torch.Tensor, nn.Parameter) and value.layout == torch.strided
    return is_dense and not (value.is_nested or value.is_conj() or value.is_neg())


class CudaGraphs:
    """A back end for torch.compile, around another."""

    _MOST_TRIES, _MOST_POOLS = 200, 2

    def __init__(self, guard: Guard, compile_graph: Callable[..., Any] = compile_fx) -> None:
        self.guard, self.compile_graph = guard, compile_graph
        self.graphs = self._tries = 0
        self._users: dict[torch.device, tuple[int, int]] = {}
        self._pools: dict[torch.device, list[GraphPool]] = {}
        self._recordings: dict[tuple[Any, ...], list[Recording]] = {}
        guard.when_aside.append(self.free_memory)

    def __call__(self, graph: fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        obstacle, written = _obstacle_in(graph, inputs), written_inputs(graph)
        function = self.compile_graph(graph, inputs)
        if obstacle and inputs:
            self.guard.say(f"leaves out a graph {obstacle}")
        if obstacle or not inputs:
            return function
        self.graphs += 1
        if all(map(torch.is_tensor, inputs)):
            return _ReplayedGraph(self, function, inputs[0].device, written)
        return _GraphOfManySizes(self, function, inputs, written)

    def free_memory(self) -> None:
        self._pools.clear()
        self._recordings.clear()

    def is_usual_call(self, device: torch.device) -> bool:
        """Only one thread and one stream may use a GPU's pools. Checkpointing has to see what is saved."""
        if (
            self.guard.reason_to_stay_aside
            or torch._C._current_graph_task_id() >= 0
            or torch._C._autograd._top_saved_tensors_default_hooks(True)
            or (stream := Capturer.stream_of(device)) is None
        ):
            return False
        user = threading.get_ident(), stream
        return self._users.setdefault(device, user) == user

    def recording_for(self, graph: "_ReplayedGraph", args: Sequence[Any]) -> Recording | None:
        key = graph, graph.fixed_addresses(args)
        known = self._recordings.get(key, [])
        for recording in known:
            if recording.can_replay(args):
                return recording
        if self._tries == self._MOST_TRIES:
            self.guard.step_aside("it has to record the calls again and again")
            return None
        self._tries += 1
        try:
            if (pool := self._pool_to_capture_in(graph.device)) is None:
                self._recordings.clear()  # The next step records them together, as they are then in use.
                return None
            recording = Recording(graph, pool, args)
        except Exception as error:
            self.guard.step_aside(f"a graph could not be captured ({first_line_of(error)})")
            return None
        self._recordings[key] = [*(own for own in known if not own.is_of_no_use()), recording]
        return recording

    def _pool_to_capture_in(self, device: torch.device) -> GraphPool | None:
        pools = self._pools.setdefault(device, [])
        pool = next(filter(GraphPool.can_capture, pools), None)
        if pool is None and len(pools) < self._MOST_POOLS:
            pools.append(pool := GraphPool(device))
        return pool


class _ReplayedGraph(Recordable):
    """It is recorded once it has run, and its backward too, since first runs compile and time kernels."""

    def __init__(
        self, owner: CudaGraphs, function: Callable[..., Any], device: torch.device, written: set[int]
    ) -> None:
        super().__init__(function, owner.guard)
        self._owner, self.device, self.written = owner, device, sorted(written)
        self._can_be_recorded: bool | None = None
        self._is_warm = False
        self._watched: dict[int, StorageWeakRef] = {}

    def __call__(self, *args: Any) -> Any:
        if self._can_be_recorded is False or not self._owner.is_usual_call(self.device):
            return self.function(*args)
        if not self._is_warm:
            return self._warm_up(args)
        if self._watched:
            self.dropped = {place for place, storage in self._watched.items() if storage.expired()}
            self._watched = {}
        recording = self._owner.recording_for(self, args)
        return recording.replay(args) if recording else self.function(*args)

    def _warm_up(self, args: Sequence[Any]) -> Any:
        if not all(map(_is_plain_tensor, args)):
            return self.function(*args)
        outputs = self._first_call(args) if self._can_be_recorded is None else self.function(*args)
        if self._can_be_recorded:
            nodes = [own.grad_fn for own in outputs if own.grad_fn]
            self._is_warm = not nodes
            for node in nodes:
                node.register_hook(lambda *_: setattr(self, "_is_warm", True))
            self._watched = {
                place: StorageWeakRef(own.untyped_storage())
                for place, own in enumerate(outputs)
                if own.nbytes >= self.LARGE_BYTES
            }
        return outputs

    def _first_call(self, args: Sequence[Any]) -> Any:
        """Batch norm writes to its statistics without saying so, so the inputs are compared too."""
        before = {
            place: own.detach().clone()
            for place, own in enumerate(args)
            if not isinstance(own, nn.Parameter) and not getattr(own, "_dynamo_static_input_type", None)
        }
        had_gradients = torch.is_grad_enabled()
        outputs = self.function(*args)
        changed = [place for place, own in before.items() if not own.isclose(args[place], 0, 0, True).all()]
        written = {memory_of(args[place]) for place in [*self.written, *changed]}
        self.fixed = [at for at, own in enumerate(args) if at not in before or memory_of(own) in written]
        self._can_be_recorded = (
            torch.is_grad_enabled() == had_gradients
            and not (had_gradients and any(own.requires_grad and memory_of(own) in written for own in args))
            and all(_is_plain_tensor(own) and (own.grad_fn or not own.requires_grad) for own in outputs)
            and set(map(memory_of, outputs)).isdisjoint(map(memory_of, args))
        )
        if not self._can_be_recorded:
            self.guard.say(
                "leaves out a graph that changes an activation in place, or gives more than new tensors"
            )
        return outputs


class _GraphOfManySizes:
    """After one short batch, Dynamo runs the usual ones through such a graph too. So it is recorded for the
    first few sizes that come again.
    """

    _MOST_SIZES, _MOST_SEEN = 4, 1024

    def __init__(
        self, owner: CudaGraphs, function: Callable[..., Any], inputs: list[Any], written: set[int]
    ) -> None:
        self._owner, self._function = owner, function
        self._tensors = [place for place, own in enumerate(inputs) if torch.is_tensor(own)]
        self._numbers = [place for place, own in enumerate(inputs) if not torch.is_tensor(own)]
        self._data = [place for place in self._tensors if not isinstance(inputs[place], nn.Parameter)]
        self._written = set(map(self._tensors.index, written))
        self._seen: set[Any] = set()
        self._graphs: dict[Any, _ReplayedGraph] = {}

    def _call_with(self, numbers: tuple[int, ...], *tensors: Any) -> Any:
        args = list(tensors)
        for place, number in zip(self._numbers, numbers, strict=True):
            args.insert(place, number)
        return self._function(*args)

    def __call__(self, *args: Any) -> Any:
        numbers, tensors = (
            tuple(map(args.__getitem__, self._numbers)),
            list(map(args.__getitem__, self._tensors)),
        )
        if not all(type(own) is int for own in numbers) or not all(
            _is_plain_tensor(args[own]) for own in self._data
        ):
            return self._function(*args)
        sizes = numbers, *((args[own].shape, args[own].stride()) for own in self._data)
        if sizes in self._seen and sizes not in self._graphs and len(self._graphs) < self._MOST_SIZES:
            function = functools.partial(self._call_with, numbers)
            self._graphs[sizes] = _ReplayedGraph(self._owner, function, tensors[0].device, self._written)
        if sizes in self._graphs:
            return self._graphs[sizes](*tensors)
        if len(self._seen) < self._MOST_SEEN:
            self._seen.add(sizes)
        return self._function(*args)
