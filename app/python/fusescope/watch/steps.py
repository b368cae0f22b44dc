"""Decides where a script's steps end."""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple

import torch

# Accumulation, or an evaluation before training, can put hundreds of rounds before an optimizer's step.
_PATIENCE_ROUNDS = 500
_PATIENCE_S = 10.0
# Slow rounds would take too long to reach that number. Without gradients, they accumulate nothing.
_PATIENCE_WITHOUT_GRADIENTS_S = 120.0
_NOTICE_AFTER_S = 5.0

Cause = Literal["optimizer", "skipped", "calls"]


class StepEnd(NamedTuple):
    number: int  # From 1
    cause: Cause  # "skipped": the gradient scaler left out the optimizer's work.


class Steps:
    """A step ends with a step of the leading optimizer, or else with a round.

    That is the last optimizer to step before the first one steps again. It is known only once the first step
    has been ended too early, so `on_restart` then says that the second step begins only now.

    A round ends when an outermost callee comes again, just before that call. `on_round` hears of every round,
    and does so before `on_step` if it is a step too.
    """

    def __init__(
        self,
        on_step: Callable[[StepEnd], None],
        on_notice: Callable[[str], None] = lambda _: None,
        on_round: Callable[[], None] = lambda: None,
        on_restart: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_restart = on_restart
        self.on_step, self.on_notice, self.on_round = on_step, on_notice, on_round
        self.count = 0
        self.awaits_optimizer = False
        self._callees: set[Hashable] = set()
        self._leader: int | None = None
        self._order: list[int] = []  # Of the optimizers' first steps
        self._is_order_known = False
        self._first_ones_steps = 0  # Since the leader's last
        self._boundaries = 0
        self._scaled: int | None = None  # What the scaler is given for the leader, which it may wrap
        self._any_optimizer_steps = 0
        self._idle_rounds = 0
        self._idle_since_s = 0.0
        self._has_said_waiting = False

    def call_begins(self, callee: Hashable, after_work: bool = True) -> None:
        """For each outermost call outside backward. A round in which no work was done goes on."""
        if after_work and callee in self._callees:
            self._callees.clear()
            self.on_round()
            if self.awaits_optimizer:
                self._wait_for_optimizer()
            if not self.awaits_optimizer:
                self._end("calls")
        self._callees.add(callee)

    def optimizer_stepped(self, optimizer: object) -> None:
        self._any_optimizer_steps += 1
        own = id(optimizer)
        self._is_order_known |= own in self._order
        if not self._is_order_known:
            self._order.append(own)
        self._first_ones_steps += own == self._order[0]
        if own == (self._leader or own):
            self._leader, self._first_ones_steps = own, 0
            self._end_by_optimizer("optimizer")
        elif not self._is_order_known or self._first_ones_steps > 1:  # The later one steps only now and then.
            self._leader, self._first_ones_steps = own, 0
            self._boundaries += 1
            self._callees.clear()
            self._on_restart()

    @contextlib.contextmanager
    def scaling(self, optimizer: object) -> Iterator[None]:
        """Around a gradient scaler's step, whether or not that lets the optimizer step."""
        boundaries_before, optimizer_steps_before = self._boundaries, self._any_optimizer_steps
        yield
        if self._boundaries != boundaries_before:
            self._scaled = id(optimizer)
        elif self._any_optimizer_steps == optimizer_steps_before:
            if self._scaled is None and self._leader in (None, id(optimizer)):
                self._scaled = id(optimizer)
            if self._scaled == id(optimizer):
                self._end_by_optimizer("skipped")

    def _end_by_optimizer(self, cause: Cause) -> None:
        self.awaits_optimizer = True
        self._idle_rounds = 0
        self._callees.clear()
        self._end(cause)

    def _end(self, cause: Cause) -> None:
        self.count += 1
        self._boundaries += 1
        self.on_step(StepEnd(self.count, cause))

    def _wait_for_optimizer(self) -> None:
        self._idle_rounds += 1
        if self._idle_rounds == 1:  # The first round compiles, so its time says nothing.
            self._idle_since_s = time.monotonic()
        waited_s = time.monotonic() - self._idle_since_s
        if (self._idle_rounds >= _PATIENCE_ROUNDS and waited_s >= _PATIENCE_S) or (
            waited_s >= _PATIENCE_WITHOUT_GRADIENTS_S and not torch.is_grad_enabled()
        ):
            self.awaits_optimizer = False
            self.on_notice(
                f"The optimizer has not stepped in {self._idle_rounds} calls of the model, so steps are "
                "counted by calls. If the script evaluates before it trains, turn that off to see training."
            )
        elif waited_s >= _NOTICE_AFTER_S and not self._has_said_waiting:
            self._has_said_waiting = True
            self.on_notice("The model has been called again and again. Waiting for the optimizer to step.")
