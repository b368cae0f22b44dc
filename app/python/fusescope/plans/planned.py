"""`fusescope.backend`: a torch.compile back end that follows a plan."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from fusescope import availability, native
from fusescope.adapters import thunder
from fusescope.capture.fx_source import fx_backend
from fusescope.capture.session import Session
from fusescope.native import Json
from fusescope.plans.graphs import (
    compile_graph,
    entry_for,
    example_of,
    force_attention,
    graph_family,
    graph_id,
    graph_text,
)
from fusescope.plans.swaps import SwappedGraph, ThunderSwaps
from fusescope.providers import provider_named
from fusescope.regions.tensors import device_of

Compiled = Callable[..., Any]


class PrintingSession(Session):
    """With no recorder to tell, only its messages for people go anywhere."""

    def __init__(self) -> None:
        super().__init__("")

    def send(self, event: str, **fields: Any) -> None:
        if event == "notice":
            print(f"fusescope: {fields['message']}", file=sys.stderr)


class PlannedCompiler:
    """Stands where capture has its Router."""

    def __init__(self, plan: Json, session: Session) -> None:
        self.plan = plan
        self.graphs_met: set[str] = set()
        self.changes = 0  # Graphs that it has compiled otherwise than the script would
        self._session = session
        self._swaps: contextlib.ExitStack | None = None
        self._choices = {
            part: {key: entry["use"] for key, entry in plan[part].items()} for part in ("graphs", "regions")
        }

    def __call__(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Compiled:
        return self.compile(
            module,
            inputs,
            None,
            default=functools.partial(self._compile_as, self.plan["incumbent"], module, inputs),
        )

    def takes_thunder(self, _: Sequence[Any]) -> bool:
        return not self._choices["graphs"]

    def compile(
        self,
        module: fx.GraphModule,
        example_inputs: Sequence[Any],
        incumbent: str | None,
        inductor_options: Mapping[str, Any] | None = None,  # noqa: ARG002
        thunder_compiler: Callable[..., Any] | None = None,  # noqa: ARG002
        default: Callable[[], Compiled] | None = None,
    ) -> Compiled:
        """`default` compiles as the script would have."""
        self._session.begin()
        device = device_of([*example_inputs, *map(example_of, module.graph.nodes)])
        for warning in plan_warnings(self.plan, device):
            self._session.notice(warning)
        identity = graph_id(module)
        identity = entry_for(self.plan["graphs"], identity, graph_family(module)) or identity
        self.graphs_met.add(identity)
        provider = self._choices["graphs"].get(identity)
        if provider is None and self._choices["graphs"]:
            self._session.notice(
                f"The plan does not know graph {identity} ({graph_text(module)}). "
                "Such graphs keep their default.",
                topic="unknown graph",
            )
        if provider == "thunder" and (failure := availability.thunder_failure(device)):
            self._session.notice(f"Graphs that are planned for Thunder keep their default: {failure}.")
            provider = None
        is_forced = force_attention(module, self.plan["attention"])
        own = incumbent and provider_named(incumbent).step_provider
        self.changes += is_forced or provider not in (None, own) or self._moves_regions_from(incumbent)
        if provider not in (None, own):
            return self._compile_as(provider, module, example_inputs)
        if own == "thunder":
            self._swap_thunders_regions()
        return default() if default and own != "eager" else self._compile_as(own, module, example_inputs)

    def _compile_as(self, provider: str | None, module: fx.GraphModule, inputs: Sequence[Any]) -> Compiled:
        if provider == "eager" and self._moves_regions_from("eager"):

            def swapped(*args: Any) -> Compiled:
                return SwappedGraph(*args, providers=self._choices["regions"]).entry()

            return fx_backend(self._session, provider, None, swapped)(module, inputs)
        if provider == "thunder":
            self._swap_thunders_regions()
        return compile_graph(provider or "eager", module, inputs)

    def _moves_regions_from(self, provider: str | None) -> bool:
        return any(
            entry.get("default") == provider != entry["use"] for entry in self.plan["regions"].values()
        )

    def _swap_thunders_regions(self) -> None:
        if self._moves_regions_from("nvfuser") and self._swaps is None:
            self._swaps = contextlib.ExitStack()
            swaps = ThunderSwaps(self._session, self._choices["regions"])
            self._swaps.enter_context(thunder.replacing_fusion_calls(swaps.call))

    def close(self) -> None:
        """Gives Thunder's regions back to nvFuser."""
        if self._swaps is not None:
            self._swaps.close()
            self._swaps = None


def plan_warnings(plan: Json, device: torch.device) -> list[str]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else None
    versions = {
        package: str(getattr(sys.modules.get(package), "__version__", "")) for package in plan["versions"]
    }
    warnings: list[str] = native.call("plan_warnings", plan=plan, gpu=name, versions=versions)
    return warnings


def read_plan(plan: str | os.PathLike[str] | Json) -> Json:
    checked: Json = native.call(
        "read_plan", **({"plan": plan} if isinstance(plan, dict) else {"path": os.fspath(plan)})
    )
    return checked


def backend(plan: str | os.PathLike[str] | Json) -> PlannedCompiler:
    """For `torch.compile(model, backend=fusescope.backend("plan.json"))`. A bad plan raises InputError."""
    checked, session = read_plan(plan), PrintingSession()
    if checked.get("switches"):
        session.notice("A back end cannot turn a plan's switches on. Use `fusescope apply`, or their code.")
    return PlannedCompiler(checked, session)
