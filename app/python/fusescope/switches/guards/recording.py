"""One call of a graph and its backward, as two CUDA graphs. Saved tensors never reach Python."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fusescope.switches.guards.guard import Guard, first_line_of
from fusescope.switches.guards.replay_memory import Captured, GraphPool, is_lent, memory_of
from fusescope.switches.guards.rerun import Rerun, gradients_of


def _span_of(tensor: torch.Tensor) -> torch.Tensor:
    """All memory from its first element to its last, which can be copied even if elements overlap."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.detach().as_strided((last + 1 if tensor.numel() else 0,), (1,))


def _blank_like(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_empty_strided(tensor.shape, tensor.stride())


def _fill(blank: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    if blank.is_contiguous():
        blank.copy_(tensor.detach())
    else:
        _span_of(blank).copy_(_span_of(tensor))
    return blank


def copy_with_strides(tensor: torch.Tensor) -> torch.Tensor:
    """With other strides, a later graph would be compiled anew."""
    return tensor.clone() if tensor.is_contiguous() else _fill(_blank_like(tensor), tensor)


def _form_of(tensor: torch.Tensor | None) -> Any:
    return None if tensor is None else (tensor.data_ptr(), tensor.stride())


class Recordable:
    """What the recordings of one graph have in common."""

    LARGE_BYTES = 1 << 24

    def __init__(self, function: Callable[..., Any], guard: Guard) -> None:
        self.function, self.guard, self.rerun = function, guard, Rerun()
        self.fixed: list[int] = []  # The inputs that are used where they lie
        self.written: list[int] = []
        self.dropped: set[int] = set()  # Large outputs that the script does not keep, so they need no copy
        self.copies_gradients = False  # Since the script keeps them
        self.seeded: set[int] = set()  # The outputs that have been given a gradient

    def fixed_addresses(self, args: Sequence[Any]) -> tuple[int, ...]:
        return tuple(map(torch.Tensor.data_ptr, map(args.__getitem__, self.fixed)))

    def is_used_in_place(self, tensor: torch.Tensor) -> bool:
        return tensor.nbytes >= self.LARGE_BYTES and is_lent(tensor)


class PendingCall:
    def __init__(self, recording: "Recording", args: Sequence[Any], chance: Any) -> None:
        self.recording, self.args, self.chance = recording, args, chance
        self.versions: dict[int, int] = {}  # Of the outputs that the script has got without a copy


class Recording:
    def __init__(self, graph: Recordable, pool: GraphPool, args: Sequence[Any]) -> None:
        self._graph, self._pool, self.guard = graph, pool, graph.guard
        others = sorted(set(range(len(args))) - set(graph.fixed))
        self._lent = {own: args[own].data_ptr() for own in others if graph.is_used_in_place(args[own])}
        self._copied = [own for own in others if own not in self._lent]

        def forward() -> tuple[list[Any], list[Any]]:
            inputs = [
                _blank_like(own.data) if at in self._copied else own.data for at, own in enumerate(args)
            ]
            for stand_in, own in zip(inputs, args, strict=True):
                stand_in.requires_grad_(own.requires_grad)
            return inputs, list(graph.function(*inputs))

        self._forward, (inputs, outputs) = pool.capture(forward)
        self._are_differentiable = [own.requires_grad for own in outputs]
        self._outputs = pool.new_loan([own.detach() for own in outputs])
        self._saved = pool.new_loan([inputs[own] for own in self._copied])
        self._saved.owners = (inputs, outputs)  # With autograd's graph, until its backward is captured
        self._backward: Captured | None = None
        self._is_outdated = False
        if not any(self._are_differentiable):
            pool.release(self._saved)

    def is_of_no_use(self) -> bool:
        lacks_backward = any(self._are_differentiable) and not self._backward and not self._saved.owners
        return self._is_outdated or lacks_backward

    def can_replay(self, args: Sequence[Any]) -> bool:
        if self._saved.call() is None and self._outputs.is_in_use():
            self._graph.dropped.clear()
        is_possible = (
            all(args[place].data_ptr() == address for place, address in self._lent.items())
            and not self.is_of_no_use()
            and self._pool.can_replay(self._forward)
        )
        self._graph.copies_gradients |= self._backward is not None and self._gradients.was_kept
        return is_possible

    def replay(self, args: Sequence[Any]) -> Any:
        for blank, place in zip(self._saved.tensors, self._copied, strict=True):
            _fill(blank, args[place])
        has_backward, generator = any(self._are_differentiable), self._pool.capturer.generator
        call = PendingCall(self, args, [(generator, generator.get_state())]) if has_backward else None
        self._pool.replay(self._forward, self._saved, self._outputs)
        torch.autograd.graph.increment_version([args[own] for own in self._graph.written])
        if call is None:
            return self._outputs_for_script()
        self._saved.call = self._outputs.call = weakref.ref(call)
        return Replayed.apply(call, *args)

    def _outputs_for_script(self) -> tuple[Any, ...]:
        return tuple(
            own.detach() if place in self._graph.dropped else copy_with_strides(own)
            for place, own in enumerate(self._outputs.tensors)
        )

    def give_outputs(self, ctx: Any) -> tuple[Any, ...]:
        outputs = self._outputs_for_script()
        ctx.call.versions = {place: outputs[place]._version for place in self._graph.dropped}
        ctx.mark_non_differentiable(
            *(own for own, has_one in zip(outputs, self._are_differentiable, strict=True) if not has_one)
        )
        return outputs

    def _capture_backward(self, call: PendingCall, given: Sequence[Any], needs: Sequence[bool]) -> None:
        inputs, outputs = self._saved.owners
        self._backward_addresses = self._graph.fixed_addresses(inputs)
        self._lent_seeds = {
            place: _form_of(own)
            for place, own in enumerate(given)
            if own is not None and self._graph.is_used_in_place(own)
        }
        self._copied_seeds = sorted(self._graph.seeded - self._lent_seeds.keys())

        def backward() -> tuple[list[Any], list[Any]]:
            seeds = list(given)
            for place in self._copied_seeds:
                seeds[place] = torch.empty_like(outputs[place] if given[place] is None else given[place])
            found = gradients_of(outputs, seeds, inputs, needs)
            # A gradient that merely passes through would lie in another loan.
            foreign = {memory_of(own) for own in [*seeds, *inputs] if own is not None}
            return [seeds[own] for own in self._copied_seeds], [
                own.clone() if own is not None and memory_of(own) in foreign else own for own in found
            ]

        backward_graph, (seeds, gradients) = self._pool.capture(backward)
        self._seeds, self._gradients = self._pool.new_loan(seeds), self._pool.new_loan(gradients)
        self._gradients.leaves = [
            weakref.ref(own) for own in dict.fromkeys(call.args) if own.requires_grad and own.is_leaf
        ]
        self._distinct_gradients = {id(own): own for own in self._gradients.tensors if own is not None}
        self._pool.release(self._seeds)
        self._pool.release(self._saved)
        self._backward = backward_graph

    def _can_replay_backward(self, call: PendingCall, given: Sequence[Any], needs: Sequence[bool]) -> bool:
        graph, places = self._graph, {place for place, own in enumerate(given) if own is not None}
        graph.seeded |= places
        if any(self._outputs.tensors[place]._version != own for place, own in call.versions.items()):
            graph.dropped.clear()
            return False
        if self._backward is None and self._pool.can_capture():
            try:
                self._capture_backward(call, given, needs)
            except Exception as error:
                self.guard.step_aside(f"a backward could not be captured ({first_line_of(error)})")
        return (
            self._backward is not None
            and graph.fixed_addresses(call.args) == self._backward_addresses  # Sharding moves weights.
            and places <= {*self._copied_seeds, *self._lent_seeds}
            and all(_form_of(given[place]) == form for place, form in self._lent_seeds.items())
            and self._pool.can_replay(self._backward)
        )

    def gradients(self, call: PendingCall, given: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
        if all(own is None for own in given):
            return [None] * len(needs)
        if self.guard.reason_to_stay_aside or not self._can_replay_backward(call, given, needs):
            self._is_outdated = True
            args = list(call.args)
            for kept, place in zip(self._saved.tensors, self._copied, strict=True):
                args[place] = args[place] if args[place].requires_grad else kept  # It may have changed since.
            inputs, outputs = self._graph.rerun(self._graph.function, args, call.chance)
            return gradients_of(outputs, given, inputs, needs)
        for blank, place in zip(self._seeds.tensors, self._copied_seeds, strict=True):
            blank.zero_() if given[place] is None else blank.copy_(given[place])
        assert self._backward
        self._pool.replay(self._backward, self._gradients)
        # A weight takes over a gradient that nothing else holds, and copies one that it shares.
        hand_out = torch.clone if self._graph.copies_gradients else torch.detach
        handed = {key: hand_out(own) for key, own in self._distinct_gradients.items()}
        return list(map(handed.get, map(id, self._gradients.tensors)))


class Replayed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: PendingCall, *_: Any) -> Any:
        ctx.call = call
        ctx.set_materialize_grads(False)
        return call.recording.give_outputs(ctx)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        if (call := ctx.call) is None:
            raise RuntimeError(
                "Trying to backward through the graph a second time. Specify retain_graph=True."
            )
        # A replayed backward uses the memory of what the forward has saved for its own work.
        if torch._C._autograd._get_current_graph_task_keep_graph() or torch.is_grad_enabled():
            call.recording.guard.step_aside("the script keeps a graph")
        else:
            ctx.call = None
        return None, *call.recording.gradients(call, gradients, ctx.needs_input_grad[1:])
