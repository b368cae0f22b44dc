"""A start of the script for its regions: some steps to capture them, and one to time them where they are."""

import os
import sys
import time
from collections.abc import Callable

from fusescope import native
from fusescope.adapters.tensors import used_device
from fusescope.native import Json
from fusescope.regions.capture.hooks import Capture
from fusescope.regions.capture.session import Session
from fusescope.spool import Spool
from fusescope.tracing.passes import Pass
from fusescope.tracing.phase_marks import PhaseMarks
from fusescope.tracing.scopes import label
from fusescope.watch.events import Listener
from fusescope.watch.hooks import Watch
from fusescope.watch.module_names import ModuleNames
from fusescope.watch.steps import StepEnd


class RegionsInModel(PhaseMarks):
    """Profiles what runs until `report`, with a mark around each graph and each piece of a region."""

    is_brief = True

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._pass = Pass(True, used_device().type == "cuda", steps=1, lead_in=0, follows_lines=False)
        self._pass.start(session.spool.workspace / f"regions-{os.getpid()}.json")
        self._began_ns = time.time_ns()
        session.is_marking = True

    def abandon(self) -> None:
        self._pass.stop()

    def report(self) -> None:
        self._session.is_marking = False
        self._pass.add_step((label("step", "step"), self._began_ns, time.time_ns()))
        self._pass.stop()
        for profile in native.call("captured_profiles", detail=self._pass.seen(self.scopes, ModuleNames())):
            self._session.spool.send("profile", profile=profile)


class CaptureTask(Listener):
    """`stop` never returns."""

    def __init__(self, watch: Watch, spool: Spool, settings: Json, stop: Callable[[], None]) -> None:
        self._watch, self._spool, self._stop, self._settings = watch, spool, stop, settings
        self._session = Session(spool, settings["regions"], settings["reference"], stop)
        self._session.needs_kernels = settings["times_regions"]
        self._session.faulting = settings.get("faulting", [])
        self._session.has_thunder_failed = settings.get("has_thunder_failed", False)
        self._capture = Capture(watch, self._session)
        self._in_model: RegionsInModel | None = None
        self._steps = 0
        watch.add(self)

    def step_ends(self, _: StepEnd) -> None:
        self._steps += 1
        if self._steps < self._settings["steps"]:
            return
        try:
            if self._in_model:
                self._in_model.report()
            else:
                self._session.finish()
                self._spool.notice(f"Stopping the script after step {self._steps}. --steps changes that.")
                self._spool.send("done")
                if self._settings["times_regions"] and self._spool.rank is None and self._session.has_regions:
                    self._capture.enter_context(self._spool.device_to_ourselves())
                    self._in_model = RegionsInModel(self._session)
                    self._watch.add(self._in_model)
                    return
        except Exception as error:  # In the script, it would start the handlers.
            self._spool.problem_from(
                error, "whole step", "Regions could not be timed inside the model", "info"
            )
        self._stop()

    def conclude_at_exit(self) -> None:
        error = getattr(sys, "last_value", None)  # Set if the script has ended in an exception
        if error is None:
            self._session.finish()
        elif native.is_out_of_memory(error):
            self._spool.notice(
                "The script ran out of memory. Workers share it, unless you give --no-overlap."
            )
        if self._in_model:
            self._in_model.abandon()
        self._capture.close()
