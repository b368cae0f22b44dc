"""Runs single regions of a graph under another provider than the graph's."""

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx, nn
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx.experimental.symbolic_shapes import has_free_symbols
from torch.fx.passes.utils.fuser_utils import fuse_by_partitions

from fusescope.adapters import dynamo, inductor
from fusescope.adapters.tensors import signature_of
from fusescope.providers import provider_named
from fusescope.regions import aten
from fusescope.regions.capture.fx_source import RecordedGraph
from fusescope.regions.capture.session import Session
from fusescope.regions.capture.thunder_source import ThunderSource


def note_unknown(session: Session, providers: Mapping[str, str], region_id: str | None) -> None:
    if region_id and region_id not in providers:
        session.spool.notice(
            f"The plan does not know region {region_id}. Such regions keep their default.", "unknown region"
        )


class _CompiledRegion(nn.Module):
    """It has no guards: its owner runs it only on inputs laid out like the first."""

    def __init__(self, module: fx.GraphModule, provider: str) -> None:
        super().__init__()
        self._source = [aten.for_inductor(module)]  # In a list, so that it is no submodule.
        self._options = inductor.mode_options(provider_named(provider).mode) | {"triton.cudagraphs": False}
        self._compiled: Callable[..., Any] | None = None

    def forward(self, *args: Any) -> Any:
        if self._compiled is None:
            self._compiled = torch._inductor.compile(self._source[0], list(args), options=self._options)
            self.__dict__["forward"] = self._compiled  # Later calls of the module go straight there.
        return self._compiled(*args)


class SwappedGraph(RecordedGraph):
    """An AOTAutograd graph that runs eagerly, but for the regions that the plan gives to Inductor."""

    def __init__(self, *args: Any, providers: Mapping[str, str]) -> None:
        super().__init__(*args)
        self._providers = providers
        self._swapped: dict[tuple[Any, ...], fx.GraphModule] = {}

    def __call__(self, args: list[Any]) -> Any:
        signature = self.signature_of(args)
        if signature in self._swapped:
            return self._swapped[signature].forward(*args)
        result = super().__call__(args)
        self._swapped[signature] = self._swap(self.region_ids[signature])
        return result

    def entry(self) -> Callable[..., Any]:
        """A graph of fixed sizes has one signature, so that after its first call nothing needs to choose."""
        values = [node.meta.get("val") for node in self.module.graph.find_nodes(op="placeholder")]
        if has_free_symbols([value for value in values if isinstance(value, (torch.Tensor, torch.SymInt))]):
            return self

        def first_call(*args: Any) -> Any:
            result = self(list(args))
            dynamo.redirect(forwarder, next(iter(self._swapped.values())).forward)
            return result

        forwarder = dynamo.new_forwarder(first_call)
        return make_boxed_func(forwarder)

    def _swap(self, region_ids: Sequence[str | None]) -> fx.GraphModule:
        for region_id in region_ids:
            note_unknown(self._session, self._providers, region_id)
        chosen = [
            (group, provider)
            for group, region_id in zip(self.groups, region_ids, strict=True)
            if (provider := self._providers.get(region_id or "", "eager")) != "eager"
            and all(
                isinstance(operand.meta.get("val"), (torch.Tensor, tuple, list))
                for node in group
                for operand in node.all_input_nodes
            )
        ]
        if chosen and any(
            getattr(node.target, "_schema", None) and node.target._schema.is_mutable
            for node in self.module.graph.nodes
        ):
            self._session.spool.notice(
                "A graph updates its inputs, so its regions cannot be moved and stay eager."
            )
            return self.module
        module = aten.for_inductor(fx.GraphModule(self.module, copy.deepcopy(self.module.graph)))
        by_name = {node.name: node for node in module.graph.nodes}
        partitions = []
        for group, _ in chosen:
            nodes = [by_name[node.name] for node in group]
            nodes += [user for node in nodes for user in node.users if user.target is operator.getitem]
            partitions.append(dict.fromkeys(nodes))
        fuse_by_partitions(module, partitions, prefix="region", always_return_tuple=True)
        for index, (_, provider) in enumerate(chosen):
            setattr(module, f"region{index}", _CompiledRegion(getattr(module, f"region{index}"), provider))
        module.recompile()
        return module


class ThunderSwaps(ThunderSource):
    """Takes the calls of Thunder's nvFusion regions."""

    def __init__(self, session: Session, providers: Mapping[str, str]) -> None:
        super().__init__(session)
        self._providers = providers
        self._chosen: dict[tuple[Any, ...], Callable[..., Any] | None] = {}

    def call(self, wrapper: Any, args: Sequence[Any], run: Callable[[], Any]) -> Any:
        key = (id(wrapper), signature_of(args))
        if key in self._chosen:
            return chosen(*args) if (chosen := self._chosen[key]) else run()
        outputs = super().call(wrapper, args, run)
        region_id = next(iter(self._region_ids[key]), None)
        note_unknown(self._session, self._providers, region_id)
        provider = self._providers.get(region_id or "", "nvfuser")
        # A scalar would be compiled in as a constant.
        can_move = provider != "nvfuser" and all(isinstance(value, torch.Tensor) for value in args)
        chosen = self._fusions[id(wrapper)].eager if can_move else None
        if chosen and provider != "eager":
            chosen = _CompiledRegion(aten.trace(chosen, args), provider).forward
        self._chosen[key] = chosen and torch.no_grad()(chosen)
        return outputs
