"""The worker of `fusescope host`. Each job is one region."""

import contextlib
import functools
import gc
import json
import time
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.utils import fresh_cache

from fusescope import native, sampling
from fusescope.adapters.dynamo import timer_events as inductor_events
from fusescope.adapters.nvfuser import timer_events as nvfuser_events
from fusescope.native import Json
from fusescope.providers import provider_named
from fusescope.regions import aten
from fusescope.regions.programs import Programs, retrace
from fusescope.regions.settings import enter_definition
from fusescope.temporary import keep_temporary_files_in_workspace
from fusescope.worker import inductor, nvfuser
from fusescope.worker.serve import Announce, serve

_RECOMPILED = "The program has fixed sizes, so a new size compiles again, with warm caches."
_ON_CPU = "It includes the kernels, which the host runs itself."

Call = Callable[[], object]


class _Subject:
    """One compiler on one region. `first_call` does all that is not the compiler's own work beforehand."""

    def __init__(self, provider: str, programs: Programs, earlier: "_Subject | None" = None) -> None:
        self.programs = programs
        self.inputs = programs.make_inputs()
        self.is_reused = False
        self._call: Call | None = None
        if provider == "nvfuser":
            self.is_reused = (
                earlier is not None and earlier.programs.nvfuser_source == programs.nvfuser_source
            )
            self._fusion: Any = (
                earlier._fusion if earlier and self.is_reused else programs.fusion_definition()
            )
            self._call = nvfuser.bind_fusion(self._fusion, programs, self.inputs)
        else:
            self._arguments = self.inputs.arguments(programs.definition["aten"])
            self._module = inductor.region_module(programs, self._arguments)
            self._options = inductor.options_of(programs, provider_named(provider).mode)

    def __call__(self) -> object:
        if self._call is None:
            compiled = torch._inductor.compile(self._module, self._arguments, options=self._options)
            self._call = functools.partial(compiled, *self._arguments)
        return self._call()


@functools.cache
def _start_compiler(provider: str, device: torch.device) -> None:
    """A process's first compilation also loads and probes its tools, which is no region's cost."""
    if provider == "nvfuser":
        nvfuser.run_trivial_fusion(device)
    else:
        arguments = [torch.ones(3, 77, device=device)]
        module = aten.trace(lambda x: (x.sin() + 3).sum(1), arguments)
        module.graph.set_codegen(torch.fx.graph.CodeGen())
        module.recompile()
        torch._inductor.compile(module, arguments)(*arguments)


class HostJob:
    def __init__(self, request: Json, announce: Announce) -> None:
        self._region = request["region"]
        self._announce = announce

    @torch.no_grad()
    def measure(self, request: Json) -> Json:
        enter_definition(json.loads(self._region["definition"]))
        self._programs = Programs.of(self._region)
        profiles = []
        for provider in request["providers"]:
            self._provider = provider
            with contextlib.ExitStack() as self._caches:
                modes = {"compile": self._compile, "steady": self._steady, "dynamic": self._dynamic}
                for mode, measure in modes.items():
                    self._announce(provider)
                    try:
                        profile = measure(request)
                    except Exception as error:
                        profile = {"status": native.status_of(error, "failed")}
                    profiles.append(
                        profile | {"region": self._region["id"], "provider": provider, "mode": mode}
                    )
                    if mode == "compile" and "status" in profile:
                        break
        return {
            "host_profiles": profiles,
            "devices": [native.call("device", device=str(self._programs.device))],
        }

    def _time(self, subject: _Subject) -> tuple[float, list[Json]]:
        """Until the call returns: the device may still be at work."""
        subject.inputs.restore()
        if self._programs.device.type == "cuda":
            torch.cuda.synchronize()
        gc.collect(1)
        gc.freeze()
        with nvfuser_events() if self._provider == "nvfuser" else inductor_events() as events:
            start_ns = time.perf_counter_ns()
            subject()
            elapsed_ns = time.perf_counter_ns() - start_ns
        return elapsed_ns, native.call("host_scopes", events=events)

    def _profile(self, timed: list[tuple[float, list[Json]]]) -> Json:
        """The scopes are those of the middle sample."""
        middle = sorted(timed, key=lambda entry: entry[0])[(len(timed) - 1) // 2]
        return {"samples_ns": [elapsed_ns for elapsed_ns, _ in timed], "scopes": middle[1]}

    def _compile(self, request: Json) -> Json:
        _start_compiler(self._provider, self._programs.device)
        timed = []
        for _ in range(request["repeats"]):
            self._announce(self._provider)
            self._caches.close()
            if self._provider != "nvfuser":
                self._caches.enter_context(fresh_cache())
            self._subject = _Subject(self._provider, self._programs)
            timed.append(self._time(self._subject))
        return self._profile(timed)

    def _steady(self, _: Json) -> Json:
        inputs, device = self._subject.inputs, self._programs.device
        workload = sampling.Workload(self._subject, restore=inputs.restore if inputs.written else None)
        [series] = sampling.sample(str(device), [workload], only=["wall"])[0]["series"]
        return {
            "samples_ns": [sample["issue_ns"] for sample in series["samples"] if not sample["rejected"]],
            "scopes": self._time(self._subject)[1],
            "note": _ON_CPU if device.type == "cpu" else None,
        }

    def _dynamic(self, request: Json) -> Json:
        if obstacle := request["dynamic"].get("obstacle"):
            return {"status": obstacle}
        timed = []
        for definition in request["dynamic"]["definitions"]:
            self._announce(self._provider)
            programs = Programs.of(retrace(self._region | {"definition": definition}))
            subject = _Subject(self._provider, programs, self._subject)
            timed.append(self._time(subject))
        return self._profile(timed) | {"note": None if subject.is_reused else _RECOMPILED}


def main() -> None:
    keep_temporary_files_in_workspace()
    serve(HostJob)
