"""The `thunder` source: the nvFusion regions of Thunder's traces, seen as they run."""

import linecache
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx, nn

from fusescope import errors, native
from fusescope.adapters import nvfuser, thunder
from fusescope.adapters.lines import innermost_line, line_of_node
from fusescope.adapters.tensors import signature_of
from fusescope.native import Json
from fusescope.regions.capture.module_paths import Stack, common_parent
from fusescope.regions.capture.nvfuser_source import describe_alone
from fusescope.regions.capture.session import Session
from fusescope.regions.nvfuser import describe_outputs
from fusescope.regions.settings import current_settings
from fusescope.regions.thunder import ThunderFusion
from fusescope.watch.module_names import Place


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        torch.cuda.current_stream().synchronize()


class ThunderSource:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._fusions: dict[int, ThunderFusion] = {}
        self._region_ids: dict[tuple[Any, ...], list[str]] = {}
        self._failed: set[int] = set()
        self._left_to_workers: set[tuple[Any, ...]] = set()
        self._nodes_by_file: dict[str, dict[str, fx.Node]] = {}
        self._modules_around_file: dict[str, Stack] = {}
        self._incumbents_by_file: dict[str, str | None] = {}

    def adopt(self, split: nn.Module, incumbent: str | None) -> None:
        """Takes in a Dynamo graph as Thunder has split it. Thunder's lines point into these modules."""
        for module in split.modules():
            if isinstance(module, fx.GraphModule):
                file = module.forward.__code__.co_filename
                self._nodes_by_file[file] = {node.name: node for node in module.graph.nodes}
                self._incumbents_by_file[file] = incumbent
                self._modules_around_file[file] = self._session.modules.running()
        for piece in thunder.inductors_pieces(split):
            if not thunder.only_communicates(piece):
                self.note_work_for_inductor()

    def note_work_for_inductor(self) -> None:
        self._session.spool.problem(
            "outside nvFuser",
            "Thunder gives some pieces, such as cross entropy, to Inductor. They are not nvFuser regions and "
            "are not measured; `--regions fx` covers them.",
            "info",
        )

    def call(self, wrapper: Any, args: Sequence[Any], run: Callable[[], Any]) -> Any:
        if id(wrapper) not in self._fusions:
            self._fusions[id(wrapper)] = ThunderFusion(wrapper)
        fusion = self._fusions[id(wrapper)]
        key = (id(wrapper), signature_of(args))
        if self._session.is_marking and self._region_ids.get(key) and id(fusion) not in self._failed:
            with self._session.marking(self._region_ids[key][0]):
                return run()
        if (id(fusion), key[1]) in self._left_to_workers:
            outputs = fusion.eager(*args)
        elif key in self._region_ids:
            outputs = self._run_or_stand_in(fusion, args, run)
        else:
            self._region_ids[key], outputs = self._add_region(fusion, args, run)
        self._session.count(self._region_ids[key])
        return outputs

    def _run_or_stand_in(self, fusion: ThunderFusion, args: Sequence[Any], run: Callable[[], Any]) -> Any:
        """nvFuser really runs, because its choice of strides shapes the regions that follow."""
        if id(fusion) not in self._failed:
            _wait_for_gpu()
            try:
                outputs = run()
                _wait_for_gpu()  # So that a fault is known to be this region's
                return outputs
            except RuntimeError as error:
                self._failed.add(id(fusion))
                self._report_if_context_is_spoilt(fusion, args, error)
                fault = errors.fault_of_caller(error, "Thunder")
                what = (
                    f"nvFuser {f'refused the inputs of a region. {fault}' if fault else 'failed on a region'}"
                )
                self._session.spool.problem_from(error, "thunder failed" if fault else "nvfuser failed", what)
        return fusion.eager(*args)

    def _report_if_context_is_spoilt(
        self, fusion: ThunderFusion, args: Sequence[Any], error: Exception
    ) -> None:
        try:
            _wait_for_gpu()
        except RuntimeError:
            self._session.spool.send(
                "faulted",
                digest=fusion.digest(args),
                cause=errors.summary_of(error),
                error=f"{fusion.definition(args)!r}\n{errors.whole_text_of(error)}",
            )

    def _add_region(
        self, fusion: ThunderFusion, args: Sequence[Any], run: Callable[[], Any]
    ) -> tuple[list[str], Any]:
        if self._session.faulting and fusion.digest(args) in self._session.faulting:
            self._failed.add(id(fusion))
        lines = [line for symbol in fusion.symbols for line in self._line_of(symbol)]

        def position_of(symbol: Any) -> int | None:
            return next((lines.index(line) for line in self._line_of(symbol) if line in lines), None)

        try:
            definition = fusion.describe(args, position_of)
        except Exception as error:
            self._session.spool.problem_from(
                error, "no reference", "A region has no ATen form, so only nvFuser is timed, unchecked"
            )
            definition, outputs = describe_alone(fusion.definition(args), args, run)
        else:
            # nvFuser compiles one region at a time here, and side by side in the workers.
            if not self._session.needs_kernels and native.call("has_eager_layouts", definition=definition):
                self._left_to_workers.add((id(fusion), signature_of(args)))
                outputs = fusion.eager(*args)
            else:
                with nvfuser.sharing_kernels():
                    outputs = self._run_or_stand_in(fusion, args, run)
            definition["nvfuser"]["outputs"] = describe_outputs(args, outputs)
        definition["settings"] = current_settings() | {"nvfuser": fusion.options()}
        region_id = self._session.add_region(
            definition, lines, "thunder", self._incumbent_of(fusion), self.module_of(fusion.symbols)
        )
        return [region_id] if region_id else [], outputs

    def _incumbent_of(self, fusion: ThunderFusion) -> str | None:
        files = (symbol.source_filename for symbol in fusion.symbols)
        known = [self._incumbents_by_file[file] for file in files if file in self._incumbents_by_file]
        # Some symbols of a backward trace have no file. They belong to the graph that was adopted last.
        return (known or [*self._incumbents_by_file.values()][-1:] or ["nvfuser"])[0]

    def module_of(self, symbols: Sequence[Any]) -> Place | None:
        """Only Dynamo's graphs know their modules, and a script's own thunder.jit makes none."""
        return common_parent(
            self._session.modules.stack_of(node, self._modules_around_file[symbol.source_filename])
            for symbol in symbols
            if (node := self._node_of(symbol))
        )

    def _node_of(self, symbol: Any) -> fx.Node | None:
        file, positions = symbol.source_filename, symbol.source_positions
        if file not in self._nodes_by_file or not positions:
            return None
        name = linecache.getline(file, positions.lineno).partition("=")[0].partition(":")[0].strip()
        return self._nodes_by_file[file].get(name)

    def _line_of(self, symbol: Any) -> list[Json]:
        file, positions = symbol.source_filename, symbol.source_positions
        if file and positions and file not in self._nodes_by_file:
            return innermost_line([(file, positions.lineno)])
        node = self._node_of(symbol)
        return line_of_node(node) if node else []
