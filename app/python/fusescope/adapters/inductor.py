"""Inductor. It takes seconds to import, so each function imports what it needs."""

import contextlib
import copy
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import fx

from fusescope.adapters.patching import Function, Patch, replacing, wrapping

# Taken now, since capture replaces it.
_RUN_BACKEND = torch._TorchCompileInductorWrapper.__call__


def compile_graph(module: fx.GraphModule, inputs: Sequence[Any], mode: str) -> Function:
    """One of Dynamo's graphs, as torch.compile would."""
    return _RUN_BACKEND(torch._TorchCompileInductorWrapper(mode or None, None, None), module, list(inputs))


def around_graphs(around: Function) -> Patch:
    """`around` gets each of torch.compile's graphs, its inputs, and a function that compiles it.

    That function takes options, which it adds to the script's own.
    """

    def call(real: Function, wrapper: Any, module: Any, inputs: Any, **kwargs: Any) -> Any:
        def compile_with(options: dict[str, Any]) -> Any:
            own = copy.copy(wrapper)
            own.config = wrapper.config | options
            return real(own, module, inputs, **kwargs)

        return around(module, inputs, compile_with)

    return wrapping(torch._TorchCompileInductorWrapper, "__call__", call)


def graphs_from_cache() -> int:
    return int(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])


def mode_options(mode: str) -> dict[str, Any]:
    return torch._inductor.list_mode_options(mode or "default")


def use_launcher(kernel: Any, launcher: Any) -> None:
    """Makes a Triton kernel run under that configuration. torch 2.16 keeps a shortcut to the last one."""
    kernel.launchers = [launcher]
    if hasattr(kernel, "_cached_launcher"):
        kernel._cached_launcher = None


def without_compile_pools() -> Patch:
    if config := sys.modules.get("torch._inductor.config"):
        return config.patch(compile_threads=1)
    return mock.patch.dict(os.environ, TORCHINDUCTOR_COMPILE_THREADS="1")


def after_codegen(event: str, note: Function) -> Patch:
    """`note` gets the result of the method behind the event, and then its positional arguments."""
    from torch._inductor.codegen.wrapper import PythonWrapperCodegen
    from torch._inductor.graph import GraphLowering
    from torch._inductor.scheduler import Scheduler

    owner, method = {
        "node": (Scheduler, "enter_context"),
        "library call": (Scheduler, "codegen_extern_call"),
        "kernel definition": (PythonWrapperCodegen, "define_kernel"),
        "kernel call": (PythonWrapperCodegen, "generate_kernel_call"),
        "workspace": (PythonWrapperCodegen, "generate_workspace_allocation"),
        "graph": (GraphLowering, "codegen"),
        "module": (GraphLowering, "compile_to_module"),
    }[event]

    def watched(real: Function, instance: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(instance, *args, **kwargs)
        note(result, *args)
        return result

    return wrapping(owner, method, watched)


@contextlib.contextmanager
def wrapping_cpp_kernels(wrap: Callable[[str, Function], Function]) -> Iterator[None]:
    """All that this process has compiled. `wrap` gets each one's name too."""
    from torch._inductor.codecache import PyCodeCache

    with contextlib.ExitStack() as stack:
        for module in {*PyCodeCache.modules}:
            for name, kernel in list(vars(module).items()):
                if name.startswith("cpp_") and callable(kernel):
                    stack.enter_context(replacing(module, name, wrap(name, kernel)))
        yield
