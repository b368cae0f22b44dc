"""Times a function under each compiler, for `fusescope.record(whole_step=True)`. Each call is a step."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from fusescope import availability, native
from fusescope.adapters import dynamo, thunder
from fusescope.adapters.tensors import used_device
from fusescope.spool import Spool
from fusescope.tracing.passes import Pass
from fusescope.tracing.step_log import StepLog
from fusescope.watch.module_names import ModuleNames


def _steady_steps(step: Callable[[], Any]) -> Any:
    log = StepLog()
    while (steady := log.steady_steps()) is None:
        log.begin_step()
        step()
        log.end_step(None)
    return log.untraced(steady, [])


def _traced(step: Callable[[], Any], spool: Spool, provider: str) -> Any:
    log, traced = StepLog(), Pass(True, used_device().type == "cuda", steps=2, lead_in=1, follows_lines=False)
    traced.start(spool.workspace / f"{provider}.json")
    try:
        while not traced.is_complete:
            log.begin_step()
            step()
            traced.add_step(log.end_step(None))
    finally:
        traced.stop()
    return traced.seen([], ModuleNames())


def trace_under_each_compiler(function: Callable[[], Any], spool: Spool) -> None:
    device = used_device()
    backends: dict[str, Any] = {"inductor": "inductor"}
    if availability.thunder_failure(device) is None:
        backends["thunder"] = functools.partial(thunder.compile_graph, fusion_type="dataflow")
    steps = {"eager": torch.compiler.set_stance("force_eager")(function)} | {
        name: functools.partial(torch.compile(dynamo.new_caller(), backend=backend), function, (), {})
        for name, backend in backends.items()
    }
    times = {}
    try:
        for name, step in steps.items():  # All are timed first, since a profiler leaves launches slower.
            try:
                times[name] = _steady_steps(step)
            except Exception as error:
                status = native.status_of(error, "failed")
                spool.send(
                    "profile",
                    profile={"name": f"step {name}", "context": "step", "provider": name, "status": status},
                )
        for name, untraced in times.items():
            detail = _traced(steps[name], spool, name)
            seen = {
                "known": {"device": str(device)},
                "untraced": untraced,
                "detail": detail,
                "timeline": None,
            }
            spool.send("profile", profile=native.call("step_profile", provider=name, **seen))
    finally:
        torch._dynamo.reset()
