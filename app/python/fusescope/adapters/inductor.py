"""Inductor. It takes seconds to import, so each function imports what it needs."""

from typing import Any

import torch

from fusescope.adapters.patching import Function, Patch, wrapping


def graphs_from_cache() -> int:
    return int(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])


def mode_options(mode: str) -> dict[str, Any]:
    return torch._inductor.list_mode_options(mode or "default")


def use_launcher(kernel: Any, launcher: Any) -> None:
    """Makes a Triton kernel run under that configuration. torch 2.16 keeps a shortcut to the last one."""
    kernel.launchers = [launcher]
    if hasattr(kernel, "_cached_launcher"):
        kernel._cached_launcher = None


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
