"""Turns a plan's switches on, and gives them the few places at which they can reach a script."""

import contextlib
import dataclasses
import importlib
import re
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

from fusescope import native
from fusescope.adapters import dynamo
from fusescope.adapters.patching import Function
from fusescope.adapters.tensors import used_device
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.switches import printing
from fusescope.switches.compiling import GraphCompiler
from fusescope.switches.guards import model
from fusescope.switches.guards.guard import Guard
from fusescope.watch.events import Call, Listener, Phase
from fusescope.watch.hooks import Watch, compiled_behind
from fusescope.watch.steps import StepEnd

_STEPS_TO_LOOK_FOR_MODELS = 2


class Script(NamedTuple):
    """What a script was seen to use."""

    device: torch.device
    optimizers: list[Any]
    loaders: list[Any]
    generates: bool = False  # With transformers
    has_changing_lengths: bool = False


def _module_of(name: str) -> types.ModuleType:
    return importlib.import_module("fusescope.switches." + re.sub(r"\W", "_", name))


def obstacle_to(name: str, script: Script) -> str | None:
    reason: str | None = getattr(_module_of(name), "obstacle", lambda _: None)(script)
    return reason


@dataclasses.dataclass
class Switch:
    board: "Switchboard"
    name: str
    use: str
    guard: Guard
    guards: set[Guard] = dataclasses.field(default_factory=set)  # If it has one for each thing
    _guards_by_kind: dict[type, Guard] = dataclasses.field(default_factory=dict)
    _lines: tuple[tuple[types.ModuleType, ...], str] | None = None
    _is_code_fixed: bool = False

    def guard_for(self, kind: type) -> Guard:
        return self._guards_by_kind.setdefault(kind, Guard(f"{self.guard.name} for {kind.__name__}"))

    def has_changed(self, lines: str, *guards: types.ModuleType) -> None:
        """`lines` do the same between the set-up and the loop, with those modules and a `{guard}` of
        their own.
        """
        if not self._is_code_fixed:
            self._lines = guards, lines.replace("{guard}", f'Guard("{self.name}")')

    def fix_code(self, lines: str) -> None:
        """For a switch that is made of others' parts, whose lines would do only some of its work."""
        self._lines, self._is_code_fixed = ((), lines), True

    def set_inductor_options(self, options: Json) -> None:
        code = "\n".join(f"torch._inductor.config.{name} = {value}" for name, value in options.items())
        self.board.graphs.inductor_options |= options
        self.board.graphs.on_inductor.append(lambda: self.has_changed(code))

    @property
    def code(self) -> str | None:
        if self._lines is None:
            return None
        return "\n\n\n".join([*map(printing.source_of, self._lines[0]), self._lines[1]])

    @property
    def reason_to_stay_aside(self) -> str | None:
        reasons = [own.reason_to_stay_aside for own in self.guards or [self.guard]]
        return None if None in reasons else reasons[0]

    def listen(self, listener: Listener) -> None:
        self.board.watch.add(listener)
        self.board.callback(self.board.watch.remove, listener)


class Switchboard(Listener, contextlib.ExitStack):
    """A model is a module with parameters that the script calls itself, or a function that it has compiled.

    They are looked for in the first steps. After those, no hook is left on a module's call.
    """

    is_brief = True

    def __init__(self, watch: Watch, spool: Spool, plan: Json) -> None:
        super().__init__()
        self.watch, self.spool, self.plan = watch, spool, plan
        self.graphs = GraphCompiler(spool)
        self.on_model: list[Callable[[Any], None]] = []  # Before its first call. Inner wrappers come first.
        self._models: weakref.WeakSet[Any] = weakref.WeakSet()
        self._steps = 0
        self.switches = {
            name: Switch(self, name, entry["use"], Guard(f"fusescope: The switch `{name}`"))
            for name, entry in plan["switches"].items()
        }
        for name, switch in self.switches.items():
            _module_of(name).turn_on(switch)
        if self.graphs.changes_anything:
            self.enter_context(dynamo.replacing_backends(self.graphs.compile_as_asked))
        self.hears_calls = bool(self.on_model)
        watch.add(self)
        self.callback(watch.remove, self)

    def call_begins(self, call: Call) -> None:
        subject = call.subject
        is_module = isinstance(subject, nn.Module) and next(subject.parameters(), None) is not None
        if call.phase is not Phase.FORWARD or not (is_module or compiled_behind(subject)):
            return
        if subject not in self._models:
            self._models.add(subject)
            for prepare in self.on_model:
                prepare(subject)
        function = call.function

        def as_it_will_stay(*args: Any, **kwargs: Any) -> Any:
            with self.watch.as_torch_will_stay():
                return function(*args, **kwargs)

        call.function = dynamo.uncompiled(as_it_will_stay)

    def step_ends(self, _: StepEnd) -> None:
        self._steps += 1
        if self._steps == 1:  # The script has chosen its device by now.
            self.warn_of_differences(used_device())
        if self._steps == _STEPS_TO_LOOK_FOR_MODELS:
            self.watch.remove(self)

    def warn_of_differences(self, device: torch.device) -> None:
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else None
        versions = {
            own: str(getattr(sys.modules.get(own), "__version__", "")) for own in self.plan["versions"]
        }
        for warning in native.call("plan_warnings", plan=self.plan, gpu=name, versions=versions):
            self.spool.notice(warning)


def is_compiled(callee: Any) -> bool:
    return not isinstance(callee, nn.Module) or any(
        isinstance(own, torch._dynamo.OptimizedModule)
        or hasattr(own._compiled_call_impl, "_torchdynamo_orig_callable")
        or type(own).__name__ == "ThunderModule"
        for own in callee.modules()
    )


def wrap_model(callee: Any, wrap: Callable[[Function], Function]) -> None:
    if compiled := compiled_behind(callee):
        compiled.function = wrap(compiled.function)
    else:
        model.wrap_call(callee, wrap)
