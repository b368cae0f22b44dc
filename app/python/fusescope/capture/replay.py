"""Notes the model calls of a step, and makes them again without the script."""

import contextlib
import copy
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map

from fusescope.arguments import FreshArguments
from fusescope.regions.tensors import device_of

_MOST_CALLS = 64

Function = Callable[..., Any]


def new_caller() -> Function:
    """Dynamo keeps compiled code per code object, so each kind of callee gets one of its own."""

    def call(callee: Any, args: Any, kwargs: Any) -> Any:
        return callee(*args, **kwargs)

    return types.FunctionType(call.__code__.replace(), call.__globals__)


def uncompiled(callee: Any) -> Any:
    for path in ("_orig_mod", "_torchdynamo_orig_callable", "_model", "_func", "_lc_cd.fn"):
        is_thunders = path == "_lc_cd.fn" or type(callee).__name__.startswith("Thunder")
        inner = callee
        for name in path.split("."):
            inner = getattr(inner, name, None)
        if inner is not None and (is_thunders or path in ("_orig_mod", "_torchdynamo_orig_callable")):
            return uncompiled(inner)
    return callee._call_impl if getattr(callee, "_compiled_call_impl", None) else callee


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

    def watch(self, result: Any) -> None:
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
    def __init__(self) -> None:
        self.refusal: str | None = None
        self._running = False
        self._optimizer_has_stepped = False
        self._since_optimizer: list[Call] = []
        self._since_entry: list[Call] = []
        self._last_step: list[Call] = []

    @property
    def calls(self) -> list[Call]:
        return self._last_step if self._optimizer_has_stepped else self._since_entry or self._last_step

    @property
    def has_calls(self) -> bool:
        return bool(self.calls or self.refusal)

    def note_call(self, callee: Any, function: Function, args: Any, kwargs: Any) -> Any:
        if len(self._since_entry) >= _MOST_CALLS:
            self.refusal = f"a step has more than {_MOST_CALLS} model calls"
        try:
            call = None if self.refusal else Call(callee, function, args, kwargs)
        except (RuntimeError, TypeError, ValueError) as error:
            call, self.refusal = None, f"the model's arguments cannot be copied ({type(error).__name__})"
        self._running = True
        try:
            result = function(*args, **kwargs)
        finally:
            self._running = False
        if call:
            call.watch(result)
            self._since_entry.append(call)
            self._since_optimizer += [call][: _MOST_CALLS + 1 - len(self._since_optimizer)]
        return result

    def end_step(self, by_optimizer: bool) -> None:
        if by_optimizer:
            self._optimizer_has_stepped = True
            self._last_step, self._since_optimizer = self._since_optimizer, []
            if self._running:
                self.refusal = (
                    "the optimizer steps inside the model call, so a replay would change the weights"
                )
            elif len(self._last_step) > _MOST_CALLS:
                self.refusal = f"a step has more than {_MOST_CALLS} model calls"
        else:
            self._last_step = self._since_entry
        self._since_entry = []


class ModelState:
    """What a step changes, but for its arguments: buffers, gradients and random state."""

    def __init__(self) -> None:
        self._buffers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._gradients: dict[int, tuple[torch.Tensor, torch.Tensor | None]] = {}
        self._cpu_random = torch.get_rng_state()
        self._gpu_random = torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None

    def device(self, calls: list[Call]) -> torch.device:
        held = [tensor for tensor, _ in (*self._buffers.values(), *self._gradients.values())]
        return device_of([*held, *(tensor for call in calls for tensor in call.tensors)])

    @contextlib.contextmanager
    def watching_modules(self) -> Iterator[None]:
        """A function may reach modules that nothing else names."""

        def note(module: nn.Module, _: Any) -> None:
            self.add_leaves(list(module.parameters(recurse=False)))
            for buffer in module.buffers(recurse=False):
                if id(buffer) not in self._buffers:
                    self._buffers[id(buffer)] = buffer, buffer.detach().clone()

        with nn.modules.module.register_module_forward_pre_hook(note):
            yield

    def add_leaves(self, leaves: list[torch.Tensor]) -> None:
        for leaf in leaves:
            if leaf.is_leaf and id(leaf) not in self._gradients:
                self._gradients[id(leaf)] = leaf, leaf.grad
                leaf.grad = None

    def gradients(self) -> list[torch.Tensor]:
        """Those that the last replay gave."""
        return [leaf.grad for leaf, _ in self._gradients.values() if leaf.grad is not None]

    def drew_random_numbers(self) -> bool:
        """Since the last restore."""
        on_gpu = self._gpu_random is not None and not torch.equal(
            self._gpu_random, torch.cuda.get_rng_state()
        )
        return on_gpu or not torch.equal(self._cpu_random, torch.get_rng_state())

    def restore(self, for_script: bool = False) -> None:
        for buffer, original in self._buffers.values():
            with torch.inference_mode(buffer.is_inference()), torch.no_grad():
                buffer.copy_(original)
        for leaf, gradient in self._gradients.values():
            leaf.grad = gradient if for_script else None
        torch.set_rng_state(self._cpu_random)
        if self._gpu_random is not None:
            torch.cuda.set_rng_state(self._gpu_random)


class Step:
    """The calls of one step, ready to be made again with any compiler."""

    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        self.state = ModelState()

    def learn(self) -> None:
        """Makes each call once, eagerly, to find what a step touches."""
        with self.state.watching_modules(), torch.compiler.set_stance("force_eager"):
            for call in self.calls:
                call.restore()
                call.learn(call.forward(call.callee))
                self.state.add_leaves(call.leaves)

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
