"""Gathers what only the running script can tell, for the rules in core/findings."""

import collections
import contextlib
import resource
import statistics
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader

from fusescope.adapters import origins
from fusescope.adapters.origins import Origin, origin_of
from fusescope.native import Json
from fusescope.tracing import hardware
from fusescope.tracing.call_shapes import CallShapes
from fusescope.tracing.clue import clue
from fusescope.tracing.frames import Frames
from fusescope.tracing.loader_parts import LoaderParts
from fusescope.tracing.settings import Settings
from fusescope.tracing.unused_gradients import UnusedGradients
from fusescope.watch.events import Call, Listener, Phase

_STEPS_FOR_FAULTS = 64


def _cannot_be_fused(optimizer: Any) -> bool:
    return "fused" not in getattr(optimizer, "defaults", ()) or any(
        group.get("differentiable") or own.is_complex() or (own.grad is not None and own.grad.is_sparse)
        for group in optimizer.param_groups
        for own in group["params"]
    )


class Clues(Listener, contextlib.ExitStack):
    """Its owner says when a step has ended, and when steps are traced in depth."""

    hears_calls = True

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.settings = self.enter_context(Settings())
        self.shapes = CallShapes()
        self._loader_parts = self.enter_context(LoaderParts(folder))
        self._step, self._is_timed = 1, True
        self._origins: dict[int, tuple[weakref.ref[Any], Origin]] = {}  # A loader need not be hashable.
        self._optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._models: weakref.WeakValueDictionary[int, nn.Module] = weakref.WeakValueDictionary()
        self._sources: weakref.WeakKeyDictionary[Any, tuple[Origin | None, int]] = weakref.WeakKeyDictionary()
        self._asked: tuple[Origin | None, int] | None = None  # The last loader, and the id of its dataset
        self._feeding: dict[bool, dict[Origin | None, int]] = {False: {}, True: {}}  # By whether it trains
        self._usage: resource.struct_rusage | None = None
        self._faults: collections.deque[tuple[int, float, int]] = collections.deque(maxlen=_STEPS_FOR_FAULTS)
        self._loop: Origin | None = None
        self._gradients: UnusedGradients | None = None
        self._of_pass: list[Json] = []
        for made in (DataLoader, nn.Embedding, nn.EmbeddingBag):
            self.enter_context(origins.after_calls(made, "__init__", self._note_origin))

    def _note_origin(self, args: tuple[Any, ...], origin: Origin) -> None:
        key, known = id(args[0]), self._origins
        known[key] = weakref.ref(args[0], lambda _: known.pop(key, None)), origin

    def _origin_of(self, made: Any) -> Origin | None:
        return self._origins[id(made)][1] if id(made) in self._origins else None

    def optimizer_made(self, optimizer: Any) -> None:
        self._note_origin((optimizer,), origin_of(sys._getframe()))
        self._optimizers[id(optimizer)] = optimizer

    def optimizer_begins(self, optimizer: Any) -> None:
        self._optimizers[id(optimizer)] = optimizer

    def iterator_of(self, loader: Any, make: Callable[[], Any]) -> Any:
        iterator = make()
        self._sources[iterator] = self._origin_of(loader), id(loader.dataset)
        return iterator

    def call_begins(self, call: Call) -> None:
        if call.phase is Phase.FORWARD:
            self.shapes.forward_begins(call, self._step, self._is_timed)
            if self._asked:
                self._feeding[torch.is_grad_enabled()][self._asked[0]] = self._asked[1]
                self._asked = None
            if isinstance(call.subject, nn.Module) and id(call.subject) not in self._models:
                self._models[id(call.subject)] = call.subject
        elif call.phase is Phase.BACKWARD:
            self.settings.backward_begins()

    def call_ends(self, call: Call) -> None:
        if call.phase is Phase.FORWARD:
            self.shapes.forward_ends(call.end_ns - call.start_ns)
        elif call.phase is Phase.BACKWARD:
            self.shapes.backward_ends(call.end_ns - call.start_ns)
        elif call.phase is Phase.INPUT and call.result is not None:
            self._asked = self._sources.get(call.subject)

    def next_step(self, number: int, is_timed: bool) -> None:
        before, self._usage = self._usage, resource.getrusage(resource.RUSAGE_THREAD)
        if before and self._is_timed and is_timed:
            now = self._usage
            self._faults.append(
                (now.ru_minflt - before.ru_minflt, now.ru_stime - before.ru_stime, now.ru_maxrss)
            )
        self._step, self._is_timed = number, is_timed
        self._loop = self._loop or origin_of(sys._getframe())

    def pass_begins(self) -> None:
        self._gradients = UnusedGradients(self._models.values(), self._optimizers.values())
        self._of_pass = [
            clue("unfusable", module=type(own).__name__)
            for own in self._optimizers.values()
            if _cannot_be_fused(own)
        ]

    def pass_ends(self, frames: Frames, device: torch.device) -> None:
        if self._gradients:
            self._gradients.compare(frames.modules)
        self._of_pass += frames.masks.take_clues()
        if frames.checkpoint:
            self._of_pass.append(clue("checkpoint", frames.checkpoint))
            if (free_bytes := hardware.free_bytes(device)) is not None:
                self._of_pass.append(clue("free memory", amount=free_bytes))

    def _fault_clues(self) -> list[Json]:
        """A process that grows has to touch new pages, whatever malloc does."""
        if len(self._faults) < _STEPS_FOR_FAULTS // 8:
            return []
        faults, system_s, peaks_kb = zip(*self._faults, strict=True)
        usual = statistics.median(faults)
        new_pages = (peaks_kb[-1] - peaks_kb[0]) * 1024 / resource.getpagesize() / len(faults)
        if usual <= 2 * new_pages:
            return []
        return [clue("page faults", amount=usual, time_ns=1e9 * sum(system_s) * usual / sum(faults))]

    def clues(self, paths: dict[int, str]) -> list[Json]:
        """`paths` are those of the modules, by their ids."""
        clues = [clue("loop", self._loop), *self._of_pass, *self._fault_clues(), *self.settings.clues()]
        clues += self.shapes.clues(self._step) + (self._gradients.clues(paths) if self._gradients else [])
        for origin, dataset in (self._feeding[True] or self._feeding[False]).items():
            clues.append(clue("loader", origin, time_ns=self._loader_parts.batch_ns(dataset)))
            clues += self._loader_parts.clues(dataset)
        clues += [
            clue("optimizer", self._origin_of(own), module=type(own).__name__)
            for own in self._optimizers.values()
        ]
        return clues + [
            clue("embedding", origin, module=paths[key])
            for key, (_, origin) in list(self._origins.items())
            if key in paths
        ]
