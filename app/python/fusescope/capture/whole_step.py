"""Times the captured step under each compiler, in the script's process, once the script has been stopped."""

from collections.abc import Callable
from typing import TYPE_CHECKING
from unittest import mock

import torch

from fusescope import native, sampling
from fusescope.capture.marks import Marks, marking_ops, on_this_thread
from fusescope.capture.replay import Step
from fusescope.capture.step_providers import StepProvider, default_providers
from fusescope.native import Json

if TYPE_CHECKING:
    from fusescope.capture.session import Session

_REMEDY = "--no-whole-step leaves this pass out."


def _marked_workload(
    step: Step, run: Callable[[], None], run_marked: Callable[[Marks], None]
) -> sampling.Workload:
    def call_in_parts() -> Marks:
        marks = Marks()
        with on_this_thread():
            run_marked(marks)
        return marks

    step.restore()
    return sampling.Workload(run, step.restore, call_in_parts=call_in_parts, parts=call_in_parts().parts)


def _step_workload(step: Step, provider: StepProvider) -> sampling.Workload:
    def run_marked(marks: Marks) -> None:
        with marking_ops(marks):
            provider.run()

    try:
        return _marked_workload(step, provider.run, run_marked)
    except Exception:  # The kernels' names must then tell their kinds.
        return sampling.Workload(provider.run, step.restore)


def _captured_workload(session: "Session", step: Step) -> sampling.Workload:
    def run_marked(marks: Marks) -> None:
        with mock.patch.object(session, "mark", marks.region):
            step.run([call.captured for call in step.calls])

    return _marked_workload(step, lambda: None, run_marked)


class _StepPass:
    def __init__(self, session: "Session", step: Step) -> None:
        self._session = session
        self._step = step
        step.learn()
        self._device = step.state.device(step.calls)
        self._providers = default_providers(self._device)
        session.notice(f"Timing the whole step under {', '.join(self._providers)}. {_REMEDY}")
        session.send("awaited", profiles=[self._profile(name) for name in self._providers])

    def _profile(self, provider: str, context: str = "step") -> Json:
        return {
            "name": f"{context} {provider}",
            "context": context,
            "provider": provider,
            "device": str(self._device),
        }

    def time_regions(self) -> None:
        """Needs the capture's hooks and compiled graphs."""
        try:
            workload = _captured_workload(self._session, self._step)
            with self._session.quiet():
                kernels = sampling.profile_parts(str(self._device), workload)
        except Exception as error:
            message = f"Regions could not be timed inside the model: {native.summary_of(error)}"
            self._session.problem("whole step", message, "info")
        else:
            self._session.send("profile", profile=self._profile("regions", "captured") | {"kernels": kernels})

    def time_providers(self) -> None:
        workloads = {}
        for name in self._providers:
            try:
                workloads[name] = _step_workload(self._step, StepProvider(self._step, name))
                self._session.send("progress")
            except Exception as error:
                self._session.send(
                    "profile", profile=self._profile(name) | {"status": native.status_of(error, "failed")}
                )
        try:
            with self._session.quiet():
                profiles = sampling.profile_steps(str(self._device), list(workloads.values()))
        except Exception as error:
            profiles = [{"status": native.status_of(error, "could not be timed")}] * len(workloads)
        for name, profile in zip(workloads, profiles, strict=True):
            self._session.send("profile", profile=profile | self._profile(name))


def time_whole_step(session: "Session", remove_hooks: Callable[[], None]) -> None:
    if session.replay is None or not (session.replay.calls or session.replay.refusal):
        return
    refusal = session.replay.refusal
    if (
        torch.distributed.is_available()
        and torch.distributed.is_initialized()
        and torch.distributed.get_world_size() > 1
    ):
        refusal = "a replay on one rank would leave the others waiting"
    step = Step(session.replay.calls)
    try:
        if refusal is None:
            step_pass = _StepPass(session, step)
            step_pass.time_regions()
            remove_hooks()
            torch._dynamo.reset()
            step_pass.time_providers()
    except Exception as error:
        refusal = f"it cannot be replayed ({native.summary_of(error)})"
    finally:
        step.state.restore(for_script=True)
    if refusal:
        session.problem("whole step", f"The whole step was not timed: {refusal}. {_REMEDY}", "info")
