"""Times the captured step under each compiler, in the script's process, once the script has been stopped."""

import contextlib
from collections.abc import Callable
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from fusescope import native, sampling
from fusescope.adapters import inductor_sites
from fusescope.capture.marks import Marks, marking_ops, on_this_thread
from fusescope.capture.replay import Function, Step
from fusescope.capture.session import Session
from fusescope.capture.step_providers import StepProvider, step_providers
from fusescope.capture.thunder_graphs import ThunderGraphs
from fusescope.capture.traced_ops import TracedOps
from fusescope.native import Json
from fusescope.plans.agreement import disagreement
from fusescope.plans.planned import PlannedCompiler
from fusescope.plans.trials import attention_trials, graph_trials
from fusescope.providers import provider_named
from fusescope.temporary import temporary_files_in_workspace

_REMEDY = "--no-whole-step leaves this pass out."


def _no_mark(_: str) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def _marked_workload(
    step: Step, run: Callable[[], object], run_marked: Callable[[Marks], None]
) -> sampling.Workload:
    def call_in_parts() -> Marks:
        marks = Marks()
        with on_this_thread():
            run_marked(marks)
        return marks

    step.restore()
    return sampling.Workload(run, step.restore, call_in_parts=call_in_parts, parts=call_in_parts().parts)


def _step_workload(session: Session, step: Step, name: str, provider: StepProvider) -> sampling.Workload:
    def run_marked(marks: Marks) -> None:
        with marking_ops(marks):
            provider.run()

    # Without marks, the kernels' names must tell their kinds. CUDA graphs hide their ops anyway.
    if (name != "plan" and not provider_named(name).mode) or not torch.cuda.is_initialized():
        try:
            return _marked_workload(step, provider.run, run_marked)
        except Exception as error:
            session.problem_from(
                error, "whole step", f"The kernels under {name} are not told their ops", "info"
            )
    return sampling.Workload(provider.run, step.restore)


class _StepPass:
    def __init__(
        self, session: Session, step: Step, captured: ThunderGraphs, planned: PlannedCompiler | None
    ) -> None:
        self._session = session
        self._step = step
        self._planned = planned
        self._backends: dict[str, Function | None] = {"thunder": captured.compile, "plan": planned}
        step.learn()
        self._device = step.device
        self._names = step_providers(self._device, session.candidates) + ["plan"] * bool(planned)
        self._providers: dict[str, StepProvider] = {}
        session.notice(
            f"Timing the whole step under {', '.join(self._names)}. {'' if planned else _REMEDY}".strip()
        )
        session.send("awaited", profiles=[self._profile(name) for name in self._names])

    def run(self, remove_hooks: Callable[[], None]) -> None:
        if not self._planned:
            self.time_regions()
            if "nvfuser" not in self._session.origins:  # A bare definition has no eager form.
                self.time_uncaptured_ops()
        remove_hooks()
        torch._dynamo.reset()
        with inductor_sites.sites_in_generated_code():  # So the real step finds these graphs in the cache.
            self.compile()
        if self._planned:
            self.check_values(self._planned.plan["incumbent"])
        self.time()

    def _profile(self, provider: str, context: str = "step") -> Json:
        return {
            "name": f"{context} {provider}",
            "context": context,
            "provider": provider,
            "device": str(self._device),
        }

    def time_regions(self) -> None:
        """Needs the capture's hooks and compiled graphs."""

        def run_marked(marks: Marks) -> None:
            with mock.patch.object(self._session, "mark", marks.region):
                self._step.run([call.captured for call in self._step.calls])

        self._time_as_captured("regions", "Regions", run_marked)

    def time_uncaptured_ops(self) -> None:
        def run_marked(marks: Marks) -> None:
            ops = TracedOps()
            with (
                mock.patch.multiple(self._session, mark=_no_mark, run_eagerly=ops.run_graph),
                marking_ops(marks, ops.label),
            ):
                self._step.run([call.captured for call in self._step.calls])

        self._time_as_captured("ops", "Ops outside the graphs", run_marked)

    def _time_as_captured(self, name: str, subject: str, run_marked: Callable[[Marks], None]) -> None:
        try:
            workload = _marked_workload(self._step, lambda: None, run_marked)
            with self._session.quiet():
                kernels = sampling.profile_parts(str(self._device), workload)
        except Exception as error:
            self._session.problem_from(
                error, "whole step", f"{subject} could not be timed inside the model", "info"
            )
        else:
            self._session.send("profile", profile=self._profile(name, "captured") | {"kernels": kernels})

    def compile(self) -> None:
        for name in self._names:
            try:
                # Autotuning times kernels, and so needs the device as much as we do.
                tunes = name != "plan" and "autotune" in provider_named(name).mode
                with self._session.quiet() if tunes else contextlib.nullcontext():
                    keeps_arguments = not self._planned and not any(
                        provider.graphs for provider in self._providers.values()
                    )
                    self._providers[name] = StepProvider(
                        self._step, name, self._backends.get(name), keeps_arguments
                    )
                self._session.send("progress")
            except Exception as error:
                self._session.send(
                    "profile", profile=self._profile(name) | {"status": native.status_of(error, "failed")}
                )

    def time(self) -> None:
        workloads = [
            _step_workload(self._session, self._step, name, provider)
            for name, provider in self._providers.items()
        ]
        with self._session.quiet():
            try:
                profiles = sampling.profile_steps(str(self._device), workloads)
            except Exception as error:
                profiles = [{"status": native.status_of(error, "could not be timed")}] * len(workloads)
            steps = dict(zip(self._providers, profiles, strict=True))
            for name, profile in steps.items():
                self._session.send("profile", profile=profile | self._profile(name))
            if not self._planned:
                self._time_trials(steps)

    def _time_trials(self, steps: dict[str, Json]) -> None:
        has_backward = any(call.has_backward for call in self._step.calls)
        seen = next((provider.graphs for provider in self._providers.values() if provider.graphs), {})
        try:
            self._session.send(
                "trials",
                trials=graph_trials(
                    self._providers, steps, str(self._device), has_backward, self._step.state.restore
                ),
            )
            self._session.send("trials", trials=attention_trials(seen.values(), has_backward))
        except Exception as error:
            self._session.problem_from(
                error, "whole step", "Some of a plan's choices could not be timed", "info"
            )

    def check_values(self, default: str) -> None:
        """Compilers draw random numbers in their own ways, so a step that draws any cannot be compared."""

        def results(name: str) -> list[torch.Tensor]:
            self._step.restore()
            outputs = [
                leaf for leaf in tree_leaves(self._providers[name].run()) if isinstance(leaf, torch.Tensor)
            ]
            return [tensor.detach().clone() for tensor in (*outputs, *self._step.state.gradients())]

        if "plan" not in self._providers:
            return
        default = default if default in self._providers else "eager"
        expected = results(default)
        is_random = self._step.state.drew_random_numbers()
        actual = results("plan")
        is_narrow = (
            any(call.modes.autocasts for call in self._step.calls)
            or torch.backends.cuda.matmul.fp32_precision == "tf32"
        )
        largest, failure = disagreement(actual, expected, is_narrow)
        if failure and not (is_random and largest < torch.inf):
            self._session.problem(
                "wrong values",
                f"The plan's outputs or gradients differ from {default}'s: {failure}.",
                "error",
            )
            return
        found = f"agree with {default}'s, to within {largest:.2%} of each tensor's size"
        if failure:
            found = f"have the shapes of {default}'s and are as finite. "
            found += "The step is random, so their values cannot be compared"
        self._session.send(
            "facts",
            facts=[
                {"section": "run", "name": "values", "value": f"{len(actual)} outputs and gradients {found}."}
            ],
        )


def time_whole_step(
    session: Session,
    remove_hooks: Callable[[], None],
    captured: ThunderGraphs,
    planned: PlannedCompiler | None,
) -> None:
    if session.replay is None or not (session.origins or planned):
        return
    refusal = session.replay.refusal
    try:
        if refusal is None:
            step = Step(session.replay.calls)
            with temporary_files_in_workspace(), contextlib.ExitStack() as stack:
                stack.callback(step.state.hand_back)
                _StepPass(session, step, captured, planned).run(remove_hooks)
    except Exception as error:
        refusal = f"it cannot be replayed ({native.summary_of(error)})"
    if refusal:
        session.problem(
            "whole step",
            f"The whole step was not timed: {refusal}. {'' if planned else _REMEDY}".strip(),
            "info",
        )
