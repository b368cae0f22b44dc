"""Takes one region through compilation, the check against eager, and the sampler."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from fusescope import errors, native, sampling
from fusescope.native import Json
from fusescope.providers import provider_named
from fusescope.regions.inputs import Inputs
from fusescope.regions.programs import Programs
from fusescope.worker import check
from fusescope.worker.candidates import drop_wrong_candidates, time_candidates
from fusescope.worker.inductor import Inductor, unknown_options
from fusescope.worker.memory import peak_memory_bytes
from fusescope.worker.nvfuser import Nvfuser
from fusescope.worker.own_provider import OwnProvider
from fusescope.worker.providers import Call, Eager, Provider
from fusescope.worker.serve import Announce, DeviceLostError

_WRONG_VALUES = "wrong values: "


@contextlib.contextmanager
def _same_seed(device: torch.device) -> Iterator[None]:
    """Providers that draw as eager does then get its numbers. The process may be the user's own."""
    gpus = [torch.cuda.current_device()] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(0)
        if gpus:
            torch.cuda.manual_seed(0)
        yield


class RegionBench:
    def __init__(
        self,
        region: Json,
        programs: Programs | None = None,
        announce: Announce = lambda _: None,
        own_providers: Json | None = None,
    ) -> None:
        self._own_providers = own_providers or {}
        self._region = region
        self._programs = programs or Programs.of(region)
        self._device = self._programs.device
        self._listener = announce
        self._current: str | None = None
        self._compiled: dict[str, Provider] = {}
        self._graphs: dict[str, Json] = {}
        self._failures: dict[str, str] = {}
        self._errors: dict[str, str] = {}
        self._problems: list[Json] = []
        self._keeps_code = False
        self._twin: RegionBench | None = None  # Of a random region: it is given its random numbers.

    @property
    def lacked_memory(self) -> bool:
        return native.OUT_OF_MEMORY in self._failures.values()

    @torch.no_grad()
    def compile(self, providers: Iterable[str], keeps_code: bool = False) -> None:
        self._keeps_code = keeps_code
        if unknown := unknown_options(self._programs):
            message = (
                f"This torch lacks the recorded Inductor options {', '.join(unknown)}, which are left out."
            )
            self._problems.append({"severity": "warning", "kind": "options", "message": message})
        inputs = self._programs.make_inputs()
        for name in providers:
            self._announce(name)
            try:
                self._compiled[name] = self._make_provider(name, inputs)
                self._synchronize()
                self._code_of(name)  # Workers disassemble side by side now, and would later take turns.
                if source := self._compiled[name].graph_source():
                    self._graphs[name] = native.call(
                        "segment_graph", region=self._region, provider=name, **source
                    )
            except Exception as error:
                self._fail_with(
                    name, error, "failed to load" if name in self._own_providers else "failed to compile"
                )
        if self._programs.is_random:
            del inputs
            with contextlib.suppress(Exception):
                self._compile_twin()

    def _compile_twin(self) -> None:
        """A provider that cannot run the twin is still timed, unchecked."""
        definition = native.call("with_given_noise", region=self._region)
        if definition is None:
            return
        own_providers = {name: own | {"must_take_graph": True} for name, own in self._own_providers.items()}
        twin = self._twin = RegionBench(self._region, Programs(definition), self._listener, own_providers)
        inputs = twin._programs.make_inputs()
        for name in self._compiled:
            if name != "nvfuser" or definition["nvfuser"]:
                self._announce(name)
                with contextlib.suppress(Exception):
                    twin._compiled[name] = twin._make_provider(name, inputs)

    def measure(
        self,
        providers: Sequence[str],
        copied_bytes: Sequence[int] = (),
        counters: bool = False,
        configs: bool = False,
    ) -> Json:
        """The part of a run that holds this region's results. Needs the device to itself."""
        run = self.time(providers, configs, counters=counters)
        sized = run | {"regions": [self._region], "graphs": []}
        copies = native.call(
            "time_copies", run=sized, device=str(self._device), copied_bytes=list(copied_bytes)
        )
        return run | {"copies": copies}

    @torch.no_grad()
    def time(self, providers: Sequence[str], configs: bool = False, **options: Any) -> Json:
        """The same without copy baselines. `options` are the sampler's."""
        inputs = self._programs.make_inputs()
        passed = self._check_all(providers, inputs, configs)
        return self._run_part(providers, self._sample(passed, inputs, configs, options))

    @torch.no_grad()
    def check_only(self, providers: Sequence[str]) -> Json:
        """The same without any times."""
        passed = self._check_all(providers, self._programs.make_inputs(), configs=False)
        return self._run_part(providers, [known | {"status": "ok"} for known in passed.values()])

    def _run_part(self, providers: Sequence[str], measurements: list[Json]) -> Json:
        measurements += [
            {"provider": name, "status": self._failures[name], "error": self._errors.get(name)}
            for name in providers
            if name in self._failures
        ]
        self._announce(None)
        for measurement in measurements:
            name = measurement["provider"]
            if kernels := measurement.get("kernels"):
                joined = native.call(
                    "joined_kernels",
                    graph=self._graphs.get(name),
                    kernels=kernels,
                    compiled=self._code_of(name),
                )
                measurement["kernels"] = joined["kernels"]
                if joined["graph"]:
                    self._graphs[name] = joined["graph"]
        return {
            "measurements": [measurement | {"region": self._region["id"]} for measurement in measurements],
            "devices": [native.call("device", device=str(self._device))],
            "graphs": [self._graphs[name] for name in providers if name in self._graphs],
            "problems": self._problems,
        }

    def _code_of(self, name: str) -> list[Json]:
        return self._compiled[name].compiled_code() if self._keeps_code else []

    def _make_provider(self, name: str, inputs: Inputs) -> Provider:
        if name in self._own_providers:
            return OwnProvider(self._programs, inputs, **self._own_providers[name])
        provider = provider_named(name)
        if provider.compiler == "eager":
            return Eager(self._programs, self._region["origin"])
        if provider.compiler == "nvfuser":
            return Nvfuser(self._programs, inputs)
        return Inductor(self._programs, self._region["origin"], inputs, provider.mode)

    def _announce(self, provider: str | None) -> None:
        self._current = provider
        self._listener(provider)

    def _synchronize(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)

    def _fail(self, name: str, reason: str) -> None:
        try:
            self._synchronize()
        except RuntimeError as error:
            raise DeviceLostError(f"faulted on the device: {native.summary_of(error)}") from error
        self._failures[name] = reason

    def _fail_with(self, name: str, error: Exception, failure: str) -> None:
        caller = "Thunder" if self._region["origin"] == "thunder" else "The script"
        fault = errors.fault_of_caller(error, caller) if name == "nvfuser" else None
        self._fail(name, native.status_of(error, f"refused its inputs. {fault}" if fault else failure))
        if not native.is_skip(error):
            self._errors[name] = errors.whole_text_of(error)

    def _results(self, call: Call, inputs: Inputs) -> list[torch.Tensor]:
        """The outputs, then the inputs that the region updates."""
        inputs.restore()
        with _same_seed(self._device) if self._programs.is_random else contextlib.nullcontext():
            results = [*call(), *inputs.written]
        self._synchronize()
        return [result.clone() for result in results] if inputs.written else results

    def _exact_results(self, inputs: Inputs) -> list[torch.Tensor] | None:
        inputs.restore()
        arguments = inputs.arguments(self._programs.definition["aten"])
        try:
            wide = {id(tensor): check.widened(tensor) for tensor in arguments}
            with check.InFloat64():
                outputs = self._programs.aten_function()(*(wide[id(tensor)] for tensor in arguments))
        except RuntimeError:
            return None  # No room, or an op without a float64 form. Eager's word is then final.
        return [*outputs, *(wide[id(tensor)] for tensor in inputs.written)]

    def _check_all(self, providers: Sequence[str], inputs: Inputs, configs: bool) -> dict[str, Json]:
        """What is known of each provider that may be timed."""
        agrees_in_twin = self._check_twin(providers)
        candidates = [name for name in providers if name not in self._failures]
        expected = None
        if self._programs.definition["aten"]:
            self._announce("eager")
            try:
                expected = self._results(Eager(self._programs, self._region["origin"]).bind(inputs), inputs)
            except Exception as error:
                reason = native.status_of(error, "failed to run")
                for name in candidates:
                    is_own = name == "eager" or native.is_skip(error)
                    self._fail(name, reason if is_own else f"no reference: eager {reason}")
                return {}
        exact = functools.cache(lambda: self._exact_results(inputs))
        passed = {}
        for name in candidates:
            self._announce(name)
            check_region = functools.partial(self._check, name, inputs, expected, exact)
            try:
                provider = self._compiled[name]
                call = provider.bind(inputs)
                with provider.distrusted(inputs):
                    self._results(call, inputs)  # Inductor tunes its kernels in the first call.
                    checked = check_region()
                inputs.restore()
                peak_bytes = peak_memory_bytes(self._device, call)
                if configs and isinstance(provider, Inductor):
                    self._report_wrong_candidates(name, drop_wrong_candidates(provider, check_region))
            except check.WrongValuesError as error:
                self._fail(name, f"{_WRONG_VALUES}{error}")
            except Exception as error:
                self._fail_with(name, error, "failed to run")
            else:
                passed[name] = {
                    "provider": name,
                    "program": provider.program,
                    "checked": checked or name in agrees_in_twin,
                    "peak_memory_bytes": peak_bytes,
                }
        return passed

    def _check_twin(self, providers: Sequence[str]) -> set[str]:
        """Those whose values are right when all have the same random numbers. The wrong ones fail."""
        twin, self._twin = self._twin, None
        if twin is None:
            return set()
        names = [name for name in providers if name in twin._compiled]
        try:
            passed = twin._check_all(names, twin._programs.make_inputs(), configs=False)
        except torch.OutOfMemoryError:
            return set()
        for name, reason in twin._failures.items():
            if reason.startswith(_WRONG_VALUES):
                self._fail(name, reason)
        return {name for name, known in passed.items() if known["checked"]}

    def _check(
        self,
        name: str,
        inputs: Inputs,
        expected: check.Tensors | None,
        exact: Callable[[], check.Tensors | None],
    ) -> bool:
        """Whether the values could be compared. Wrong ones raise."""
        if expected is None:
            return False
        provider = self._compiled[name]
        call = provider.bind(inputs)
        if self._device.type == "cpu":
            expected = check.as_traced(expected, provider.result_dtypes)
        if self._programs.is_random:
            return check.check_random(self._results(call, inputs), expected)
        return name == "eager" or check.check_values(self._results(call, inputs), expected, exact)

    def _report_wrong_candidates(self, name: str, faults: Iterable[tuple[str, str]]) -> None:
        for kind, fault in faults:
            message = f"Under {name} on region {self._region['id']}, {fault}."
            self._problems.append({"severity": "warning", "kind": kind, "message": message})

    def _sample(self, passed: dict[str, Json], inputs: Inputs, configs: bool, options: Json) -> list[Json]:
        device = str(self._device)
        while passed:
            try:
                workloads = [self._workload(name, inputs) for name in passed]
                sampled = sampling.sample(device, workloads, **options)
                for name, workload in zip(passed, workloads, strict=True):
                    if configs and isinstance(provider := self._compiled[name], Inductor):
                        self._announce(name)
                        passed[name]["candidates"] = time_candidates(provider, device, workload)
            except native.MeasureError as error:
                for name in passed:
                    self._fail(name, f"could not be timed: {error}")
                break
            except Exception as error:
                if self._current not in passed:
                    raise
                self._fail_with(self._current, error, "failed while being timed")
                del passed[self._current]
            else:
                return [times | known for times, known in zip(sampled, passed.values(), strict=True)]
        return []

    def _workload(self, name: str, inputs: Inputs) -> sampling.Workload:
        provider = self._compiled[name]
        self._announce(name)
        parts, call_in_parts = provider.partition(inputs)
        return sampling.Workload(
            provider.bind(inputs),
            restore=inputs.restore if inputs.written else None,
            announce=functools.partial(self._announce, name),
            call_in_parts=call_in_parts,
            parts=parts,
        )
