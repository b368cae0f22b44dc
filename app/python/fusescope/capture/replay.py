"""Notes the model calls of a step, and makes them again without the script."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fusescope.adapters import dynamo, modules, thunder
from fusescope.arguments import FreshArguments
from fusescope.capture.model_state import ModelState
from fusescope.capture.snapshot import Snapshot, snapshot_of
from fusescope.regions.tensors import device_of

_MOST_CALLS = 64
_TOO_MANY_CALLS = f"a step has more than {_MOST_CALLS} model calls"

Function = Callable[..., Any]


def uncompiled(callee: Any) -> Any:
    for adapter in (dynamo, thunder):
        if (original := adapter.original_of(callee)) is not None:
            return uncompiled(original)
    return modules.inner_call(callee) if modules.compiled_call(callee) else callee


def _own_copy(value: Any) -> Any:
    """An object such as a KV cache would otherwise grow with every replay."""
    if isinstance(value, torch.Tensor) or callable(value):
        return value
    try:
        return copy.deepcopy(value)
    except (TypeError, RuntimeError):
        return value


def _differentiable(result: Any) -> list[torch.Tensor]:
    return [
        leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor) and leaf.is_floating_point()
    ]


def _nodes_below(tensors: list[torch.Tensor]) -> set[Any]:
    seen: set[Any] = set()
    stack = [tensor.grad_fn for tensor in tensors if tensor.grad_fn]
    while stack:
        fresh = {node for node, _ in stack.pop().next_functions if node is not None} - seen
        seen |= fresh
        stack += fresh
    return seen


class Modes:
    """The grad and autocast modes in force when it is made."""

    def __init__(self) -> None:
        self._grad = torch.is_grad_enabled()
        self.inference = torch.is_inference_mode_enabled()
        self.autocasts = {
            kind: torch.get_autocast_dtype(kind)
            for kind in ("cpu", "cuda")
            if torch.is_autocast_enabled(kind)
        }

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with (
            torch.inference_mode(self.inference),
            torch.set_grad_enabled(self._grad),
            contextlib.ExitStack() as casts,
        ):
            for kind in ("cpu", "cuda"):
                if kind in self.autocasts or torch.is_autocast_enabled(kind):
                    casts.enter_context(
                        torch.autocast(kind, self.autocasts.get(kind), kind in self.autocasts)
                    )
            yield


class Call:
    """`captured` makes the call as capture did."""

    def __init__(self, callee: Any, captured: Function, args: Any, kwargs: Any) -> None:
        self.callee = uncompiled(callee)
        self.captured = captured
        snapshot = FreshArguments(*tree_map(_own_copy, (args, kwargs)))
        self._snapshot = snapshot.args, snapshot.kwargs
        self._fresh: FreshArguments | None = None
        self.modes = Modes()
        self._differentiated: set[int] = set()
        self._gradients: dict[int, torch.Tensor] | None = None
        self.leaves: list[torch.Tensor] = []
        # Arguments that could not be copied are shared with the script.
        self.undo = snapshot_of(self.callee, self._snapshot)

    def watch(self, result: Any) -> None:
        """Takes the result of the script's own call."""
        self.undo = self.undo.changed()

        def hook(position: int) -> Function:
            return lambda gradient: None if gradient is None else self._differentiated.add(position)

        for position, output in enumerate(_differentiable(result)):
            if output.grad_fn:
                output.register_hook(hook(position))

    @property
    def has_backward(self) -> bool:
        return bool(self._differentiated)

    @property
    def tensors(self) -> list[Any]:
        return tree_leaves(self._snapshot)

    def restore(self) -> None:
        self._fresh = self._fresh or FreshArguments(*self._snapshot)
        with torch.inference_mode(self.modes.inference):
            self._fresh.restore()
        self._args, self._kwargs = tree_map(_own_copy, (self._fresh.args, self._fresh.kwargs))

    @property
    def arguments(self) -> tuple[Any, Any]:
        return self._args, self._kwargs

    def forward(self, function: Function) -> Any:
        with self.modes.entered():
            return function(*self._args, **self._kwargs)

    def learn(self, result: Any) -> None:
        """From an eager result. Logits get a gradient through their loss, and need none of their own."""
        outputs = {
            position: output
            for position, output in enumerate(_differentiable(result))
            if position in self._differentiated
        }
        below = _nodes_below(list(outputs.values()))
        self.leaves = [node.variable for node in below if hasattr(node, "variable")]
        self._gradients = {
            position: torch.randn_like(output) / output.numel() if output.dim() else torch.ones_like(output)
            for position, output in outputs.items()
            if output.grad_fn not in below
        }

    def backward(self, result: Any) -> None:
        if self._gradients:
            outputs = _differentiable(result)
            torch.autograd.backward(
                [outputs[position] for position in self._gradients], list(self._gradients.values())
            )


class Replay:
    """Keeps the calls of the last step. A text stands for a call that cannot be made again, and says why."""

    def __init__(self) -> None:
        self._running = False
        self._by_optimizer = False
        self._round: list[Call | str] = []
        self._last_round: list[Call | str] = []
        self._step: list[Call | str] = []
        self._last_step: list[Call | str] = []

    @property
    def _entries(self) -> list[Call | str]:
        return self._last_step if self._by_optimizer else self._round or self._last_round

    @property
    def calls(self) -> list[Call]:
        return [entry for entry in self._entries if isinstance(entry, Call)]

    @property
    def refusal(self) -> str | None:
        return next((entry for entry in self._entries if isinstance(entry, str)), None)

    @property
    def has_calls(self) -> bool:
        return bool(self._entries)

    def note_call(self, callee: Any, function: Function, args: Any, kwargs: Any) -> Any:
        entry: Call | str = _TOO_MANY_CALLS
        try:
            if len(self._round) < _MOST_CALLS:
                entry = Call(callee, function, args, kwargs)
        except Exception as error:
            entry = f"the model's arguments or state cannot be copied ({type(error).__name__})"
        self._running = True
        try:
            result = function(*args, **kwargs)
        finally:
            self._running = False
        try:
            if isinstance(entry, Call):
                entry.watch(result)
        except Exception as error:
            entry = f"the model's state cannot be compared ({type(error).__name__})"
        for entries in (self._round, self._step):
            entries[_MOST_CALLS:] = [entry if len(entries) < _MOST_CALLS else _TOO_MANY_CALLS]
        return result

    def end_round(self) -> None:
        self._last_round, self._round = self._round, []

    def end_step(self, by_optimizer: bool, in_backward: bool) -> None:
        self._by_optimizer = by_optimizer
        self._last_step, self._step = self._step, []
        self._round = []
        if by_optimizer and (self._running or in_backward):
            self._last_step = ["the optimizer steps inside the model call or its backward pass"]


class Step:
    """The calls of one step, ready to be made again with any compiler."""

    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        self.state = ModelState(Snapshot(saved for call in calls for saved in call.undo))

    @property
    def device(self) -> torch.device:
        """Known once it has learnt."""
        held = (tensor for call in self.calls for tensor in (*call.tensors, *call.leaves))
        return device_of([*self.state.tensors, *held])

    def learn(self) -> None:
        """Makes each call once, eagerly, to find what a step touches."""
        for call in self.calls:
            call.restore()
        with self.state.learning() as watch, torch.compiler.set_stance("force_eager"):
            for call in self.calls:
                watch(call.callee, call.arguments)
                result = call.forward(call.callee)
                call.learn(result)
                self.state.add_leaves(call.leaves)
                call.backward(result)

    def restore(self) -> None:
        self.state.restore()
        for call in self.calls:
            call.restore()

    def run(self, functions: list[Function]) -> list[Any]:
        """Returns each call's result."""
        torch.compiler.cudagraph_mark_step_begin()
        results = []
        for call, function in zip(self.calls, functions, strict=True):
            results.append(call.forward(function))
            call.backward(results[-1])
        return results
