"""Sketches what the first steps of a trial load and compute, for core/tune to compare."""

import contextlib
import zlib
from collections import Counter
from typing import Any

import numpy
import torch
from torch.utils._pytree import tree_leaves

from fusescope.adapters import optimizers
from fusescope.native import Json
from fusescope.plans.agreement import sketch_of

_MOST_PER_STEP = 64  # Of batches and outputs


def _random_state() -> list[int]:
    state = torch.get_rng_state().tolist()
    return state + torch.cuda.get_rng_state().tolist() if torch.cuda.is_initialized() else state


def _as_tensor(leaf: Any) -> torch.Tensor | None:
    if isinstance(leaf, numpy.ndarray) and leaf.dtype.kind in "biuf":
        return torch.tensor(leaf.astype(numpy.float64))
    if isinstance(leaf, str | bytes | int | float):
        return torch.tensor(zlib.crc32(ascii(leaf).encode()))
    return leaf if isinstance(leaf, torch.Tensor) else None


def _leaves(value: Any) -> list[Any]:
    """Tokenizers give mappings that torch does not look into."""
    return [
        own
        for leaf in tree_leaves(value)
        for own in (
            _leaves(list(leaf.values())) if hasattr(leaf, "keys") and hasattr(leaf, "values") else [leaf]
        )
    ]


def _parameters_of(optimizer: Any) -> list[torch.Tensor]:
    return [own for group in optimizer.param_groups for own in group["params"]]


class ValueProbe(contextlib.ExitStack):
    """Gradients are taken in the first and the last step, and the weights' change over all of them."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.sketches: list[Json] = []
        self.is_random = False  # Whether the model draws random numbers
        self._step, self._steps = 1, steps
        self._counts: Counter[str] = Counter()
        self._random_state: list[int] | None = None
        self._first_weights: dict[int, tuple[torch.Tensor, Json]] = {}
        self.enter_context(optimizers.before_steps(self._optimizer_begins))

    @property
    def is_on(self) -> bool:
        is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        return self._step <= self._steps and not is_capturing

    def call_begins(self) -> None:
        self._random_state = _random_state() if self.is_on else None

    def saw(self, phase: str, args: tuple[Any, ...], result: Any) -> None:
        if not self.is_on:
            return
        if phase == "forward":
            self.is_random |= self._random_state not in (None, _random_state())
            self._add_some("output", [leaf for leaf in _leaves(result) if isinstance(leaf, torch.Tensor)])
        elif phase == "backward" and args:
            self._add_some("loss", [leaf for leaf in _leaves(args[0]) if isinstance(leaf, torch.Tensor)])
        elif phase == "input":
            self._add_some("batch", [own for own in map(_as_tensor, _leaves(result)) if own is not None])

    def step_ends(self) -> None:
        if self._step == self._steps and self.is_on:
            for weight, first in self._first_weights.values():
                last = sketch_of(weight)
                change = [now - then for now, then in zip(last["sums"], first["sums"], strict=True)]
                self._add("weight change", last | {"sums": change})
        self._step += 1
        self._counts.clear()

    def _optimizer_begins(self, optimizer: Any) -> None:
        if not self.is_on:
            return
        for weight in _parameters_of(optimizer):
            if id(weight) not in self._first_weights:
                self._first_weights[id(weight)] = weight, sketch_of(weight)
                self._add("first weight", self._first_weights[id(weight)][1])
            if weight.grad is not None and self._step in (1, self._steps):
                self._add("gradient", sketch_of(weight.grad))

    def _add_some(self, group: str, tensors: list[torch.Tensor]) -> None:
        for tensor in tensors[: max(0, _MOST_PER_STEP - self._counts[group])]:
            self._add(group, sketch_of(tensor))

    def _add(self, group: str, sketch: Json) -> None:
        self._counts[group] += 1
        self.sketches.append(sketch | {"group": group, "name": f"{self._counts[group]} of step {self._step}"})
