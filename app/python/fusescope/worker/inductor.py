"""Compiles a region with Inductor, as torch.compile would, but without Dynamo's cost per call."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor

from fusescope import native
from fusescope.adapters.compiled_code import code_of_launchers
from fusescope.adapters.inductor import mode_options
from fusescope.native import Json
from fusescope.regions import aten
from fusescope.regions.inputs import Inputs
from fusescope.regions.programs import Programs
from fusescope.regions.tensors import Layouts
from fusescope.worker.check import traced_dtypes
from fusescope.worker.inductor_draws import draw_from_given_seeds
from fusescope.worker.inductor_steps import StepLog, tag_ops
from fusescope.worker.providers import ATEN_FORMS, Call, Partition, Provider

_USUAL_CANDIDATES = 3  # After its first call, a kernel has only the one that Inductor chose.
_FIXED_OPTIONS = {
    "triton.cudagraphs": False,  # They belong to the whole graph, not to a region.
    "cpp_wrapper": False,
    "fx_graph_cache": False,  # A hit would skip the code generation that we watch.
    # A choice that was made while another program had the GPU would spoil every later recording.
    "autotune_local_cache": False,
    "autotune_remote_cache": False,
    "compile_threads": 1,
}


def region_module(programs: Programs, arguments: list[Any]) -> torch.fx.GraphModule:
    module = aten.trace(programs.aten_function(), arguments)
    tag_ops(module, programs.definition["aten"]["ops"])
    return aten.for_inductor(module)


def unknown_options(programs: Programs) -> list[str]:
    """Those that the region was recorded with, under another release of torch."""
    recorded = programs.definition["settings"].get("inductor", {})
    return sorted(set(recorded) - set(torch._inductor.list_options())) if recorded else []


def options_of(programs: Programs, mode: str) -> Json:
    recorded: Json = dict(programs.definition["settings"]["inductor"])
    for name in unknown_options(programs):
        del recorded[name]
    return recorded | mode_options(mode) | _FIXED_OPTIONS


class Inductor(Provider):
    def __init__(self, programs: Programs, origin: str, inputs: Inputs, mode: str) -> None:
        self.program = ATEN_FORMS[origin]
        self._programs = programs
        arguments = inputs.arguments(programs.definition["aten"])
        options = options_of(programs, mode)
        gives_seeds = programs.is_random and not options.get("fallback_random")
        try:
            self._compile(arguments, options, gives_seeds)
        except Exception:
            if not gives_seeds:
                raise
            self._compile(
                arguments, options, gives_seeds=False
            )  # The fault may lie in our form of the draws.
        self.candidates = {
            name: list(getattr(kernel, "launchers", [])) for name, kernel in self.log.kernels().items()
        }

    def _compile(self, arguments: list[Any], options: Json, gives_seeds: bool) -> None:
        module = region_module(self._programs, arguments)
        self.result_dtypes = traced_dtypes(module)
        self._seeds = draw_from_given_seeds(module, self._programs.device) if gives_seeds else []
        layouts = [value for value in self._programs.definition["inputs"] if value["tensor"]]
        layouts += [
            {"name": "seeds", "tensor": Layouts().of(seeds) | {"storage": len(layouts)}}
            for seeds in self._seeds
        ]
        with StepLog(layouts) as self.log:
            self._compiled = torch._inductor.compile(module, arguments + self._seeds, options=options)

    def bind(self, inputs: Inputs) -> Call:
        """The compiled function has no guards and no eager path: it runs the generated code or raises."""
        return functools.partial(
            self._compiled, *inputs.arguments(self._programs.definition["aten"]), *self._seeds
        )

    def graph_source(self) -> Json:
        return {"steps": self.log.steps, "outputs": self.log.outputs}

    def compiled_code(self) -> list[Json]:
        left = (getattr(kernel, "launchers", []) for kernel in self.log.kernels().values())
        return code_of_launchers([own for launchers in left for own in launchers[:_USUAL_CANDIDATES]])

    def partition(self, inputs: Inputs) -> Partition:
        kernels = self.log.kernels()
        if self._programs.device.type != "cpu":
            chosen = {name: getattr(kernel, "launchers", [])[:1] for name, kernel in kernels.items()}
            parts = [
                part | {"config": next(map(config_text, chosen[part["name"]]), None)}
                for part in self.log.parts
            ]
            return self._with_library_calls(parts, inputs)
        call = self.bind(inputs)
        marked = {name: _marked(kernel) for name, kernel in kernels.items()}

        def call_in_parts() -> None:
            vars(self.log.module).update(marked)
            try:
                call()
            finally:
                vars(self.log.module).update(kernels)

        return self.log.parts, call_in_parts if kernels else None


def config_text(launcher: Any) -> str:
    config = launcher.config
    settings = config.kwargs | {"num_warps": config.num_warps, "num_stages": config.num_stages}
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _marked(kernel: Callable[..., None]) -> Callable[..., None]:
    begin, end = native.library().fusescope_begin_part, native.library().fusescope_end_part

    def call(*args: Any) -> None:
        begin()
        kernel(*args)
        end()

    return call
