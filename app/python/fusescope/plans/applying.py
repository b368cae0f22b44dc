"""`fusescope apply`: finds the script's models in its first steps, and then gets out of their way."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn

from fusescope.adapters import dynamo, modules, optimizers
from fusescope.adapters.patching import Patch
from fusescope.capture.hooks import Hooks, kind_of
from fusescope.capture.steps import StepEnd
from fusescope.native import Json
from fusescope.plans.planned import PlannedCompiler, PrintingSession, plan_warnings
from fusescope.switches.board import Switchboard
from fusescope.tracing.hardware import used_device

Function = Callable[..., Any]


def apply(plan: Json, notice: Callable[[str], None] | None = None) -> Switchboard:
    """Until the result is closed."""
    uses = {name: entry["use"] for name, entry in plan.get("switches", {}).items()}
    has_choices = any(plan[part] for part in ("graphs", "attention", "regions"))
    board = Switchboard(uses, notice or PrintingSession().notice, finds_models=not has_choices)
    if has_choices or not uses:
        board.enter_context(AppliedPlan(plan))
    else:
        board.enter_context(_warning_of_differences(plan, board))
    return board


def _warning_of_differences(plan: Json, board: Switchboard) -> Patch:
    """At the first step, when the script has chosen its device."""

    def warn(_: object) -> None:
        if not warned:
            warned.append(True)
            for warning in plan_warnings(plan, used_device()):
                board.notice(warning)

    warned: list[bool] = []
    return optimizers.before_steps(warn)


class AppliedPlan(Hooks):
    """Once it has settled, only its back ends are left, which run when Dynamo compiles."""

    def __init__(self, plan: Json) -> None:
        session = PrintingSession()
        self._planned = PlannedCompiler(plan, session)
        self._compilers: dict[object, tuple[Function, Function]] = {}
        self._compiled: dict[int, tuple[Any, Function]] = {}
        self._changed_kinds: set[object] = set()
        self._graphs_met: int | None = None  # At the end of the last step
        super().__init__(session, self._planned)
        self.callback(self._planned.close)
        session.steps.on_step, session.steps.on_notice = self._step_ended, lambda _: None

    def _through_dynamo(self, callee: Any, incumbent: str) -> Function:
        """In a form that can stay in place, so that nothing compiles twice."""
        kind = kind_of(callee)

        def backend(module: fx.GraphModule, inputs: list[Any]) -> Function:
            changes = self._planned.changes
            compiled = self._planned.compile(module, inputs, incumbent)
            self._changed_kinds |= {kind} if self._planned.changes > changes else set()
            return compiled

        if id(callee) not in self._compiled:
            target = modules.inner_call(callee) if isinstance(callee, nn.Module) else callee
            if kind not in self._compilers:
                self._compilers[kind] = torch._dynamo.optimize(backend), dynamo.new_forwarder(target)
            optimize, first = self._compilers[kind]
            self._compiled[id(callee)] = callee, optimize(dynamo.new_forwarder(target, like=first))
        return self._compiled[id(callee)][1]

    def _planned_form(self, callee: Any) -> Function | None:
        """None if the plan leaves it as it is, and then Dynamo's guards would only cost time."""
        is_changed = id(callee) in self._compiled and kind_of(callee) in self._changed_kinds - self._refused
        return self._compiled[id(callee)][1] if is_changed else None

    def _jitted_for_good(self, jitted: Function, original: Any) -> Function:
        return self._planned_form(original) or jitted

    def _compiled_for_good(self, compiled: Function) -> Function:
        """A model that we compile must not swallow what the script has compiled."""
        if self._changed_kinds and id(compiled) in self._met_in_routing:
            return torch.compiler.disable(dynamo.new_forwarder(compiled))
        return compiled

    def _step_ended(self, step: StepEnd) -> None:
        met = self._planned.graphs_met
        unmet = self._planned.plan["graphs"].keys() - met
        has_met_all = bool(self._planned.plan["graphs"]) and not unmet
        if has_met_all or len(met) == self._graphs_met:
            self._settle()
            if unmet:
                self._session.notice(
                    f"The first {step.number} steps lack the plan's graph {', '.join(sorted(unmet))}. "
                    "From now on, the plan reaches only models that have run or that the script compiles."
                )
        self._graphs_met = len(met)

    def _settle(self) -> None:
        self._entries.close()
        for callee, _ in self._compiled.values():
            if planned_form := self._planned_form(callee):
                # No hook is left to catch it if Dynamo fails on a later path, such as evaluation.
                self.enter_context(dynamo.falling_back_to_eager())
                if isinstance(callee, nn.Module):
                    modules.set_compiled_call(callee, planned_form)
        self._compiled.clear()
