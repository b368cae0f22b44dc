"""Lets CUDA graphs share their memory, and tells when a replay would overwrite what the script still uses.

A graph may write to whatever was free in its pool when it was captured. So it can be replayed if all that is
in use now was in use then.
"""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from fusescope.switches.guards.capturing import Capturer


def memory_of(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata


class Loan:
    """Tensors that a graph leaves in its pool. They point to that memory without owning it."""

    def __init__(self, tensors: Sequence[Any], capturer: Capturer) -> None:
        self.owners: Any = tensors  # While it has them, a capture takes other memory.
        self.call: Callable[[], Any] = lambda: None  # The call whose backward is still to come
        self.leaves: list[weakref.ref[torch.Tensor]] = []  # If the tensors are gradients
        self.was_kept = False  # Whether the script has held such gradients by more than their weights
        self._storages: dict[int, Any] = {}
        distinct = {id(own): own for own in tensors if own is not None}
        with torch.inference_mode(False):
            borrowed = {key: self._borrow(own, capturer) for key, own in distinct.items()}
        self.tensors: list[Any] = [borrowed.get(id(own)) for own in tensors]
        self._handles = [own._cdata for own in self._storages.values()]
        self._own_holders = 0
        self._own_holders = self._other_holders()

    def _borrow(self, tensor: torch.Tensor, capturer: Capturer) -> torch.Tensor:
        real = tensor.untyped_storage()
        if real._cdata not in self._storages:
            storage = torch._C._construct_storage_from_data_pointer(
                real.data_ptr(), real.device, real.nbytes()
            )
            storage.lender = capturer  # The pool must last for as long as the script keeps the tensor.
            self._storages[real._cdata] = storage
        form = tensor.storage_offset(), tensor.shape, tensor.stride()
        return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
            self._storages[real._cdata], *form
        )

    def _other_holders(self) -> int:
        return sum(map(torch._C._storage_Use_Count, self._handles)) - self._own_holders

    def is_in_use(self) -> bool:
        return self.call() is not None or self._other_holders() > 0

    def move_gradients_out(self) -> bool:
        """Those that accumulate. It can only if nothing but their weights holds the memory."""
        handles = set(self._handles)
        gradients = [getattr(leaf(), "grad", None) for leaf in self.leaves]
        held = [own for own in gradients if own is not None and memory_of(own) in handles]
        if len(held) != self._other_holders():
            self.was_kept = True
            return False
        with torch.inference_mode(False), torch.no_grad():
            for gradient, copy in zip(held, torch._foreach_mul(held, 1), strict=True):
                gradient.data = copy
        return True


def is_lent(tensor: torch.Tensor) -> bool:
    return hasattr(tensor.untyped_storage(), "lender")


class Captured(NamedTuple):
    graph: Any
    spared: frozenset[Loan]


class GraphPool:
    def __init__(self, device: torch.device) -> None:
        self.capturer = Capturer(device)
        self._loans: set[Loan] = set()  # That may be in use
        self._owning: set[Loan] = set()

    def new_loan(self, tensors: Sequence[Any]) -> Loan:
        loan = Loan(tensors, self.capturer)
        self._owning.add(loan)
        return loan

    def release(self, loan: Loan) -> None:
        loan.owners = None
        self._owning.discard(loan)

    def _can_spare_only(self, spared: Iterable[Loan]) -> bool:
        others = self._loans.difference(spared)
        used = [own for own in others if own.is_in_use()]
        self._loans -= others.difference(used)
        return all(own.leaves for own in used) and all(own.move_gradients_out() for own in used)

    def can_capture(self) -> bool:
        return self._can_spare_only(self._owning)

    def capture(self, work: Callable[[], Any]) -> tuple[Captured, Any]:
        for loan in [own for own in self._owning if not own.is_in_use()]:
            self.release(loan)
        graph, result = self.capturer.capture(work)
        return Captured(graph, frozenset(self._owning)), result

    def can_replay(self, captured: Captured) -> bool:
        return self._can_spare_only(captured.spared)

    def replay(self, captured: Captured, *lent: Loan) -> None:
        captured.graph.replay()
        self._loans.update(lent)
