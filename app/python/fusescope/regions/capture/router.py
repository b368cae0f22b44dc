"""Chooses who cuts each graph that Dynamo hands over, and says why."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from fusescope import availability, native
from fusescope.adapters import thunder
from fusescope.adapters.graphs import copy_of
from fusescope.adapters.tensors import device_of
from fusescope.regions.capture.backward_marks import with_marked_backward
from fusescope.regions.capture.fx_source import fx_backend
from fusescope.regions.capture.second_order import twice_differentiable
from fusescope.regions.capture.session import Session
from fusescope.regions.capture.thunder_source import ThunderSource
from fusescope.regions.graphs import key_for_thunder


class Router(contextlib.ExitStack):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.thunder = ThunderSource(session)
        self._cut_by_thunder: dict[Hashable, Callable[..., Any]] = {}

    def takes_thunder(self, tensors: Sequence[Any]) -> bool:
        session = self._session
        if session.source == "fx" or session.has_thunder_failed:
            session.chose(
                "fx", "they were asked for" if session.source == "fx" else "the script failed under Thunder"
            )
            return False
        failure = availability.thunder_failure(device_of(tensors))
        if failure is None:
            session.chose(
                "thunder", "they were asked for" if session.source == "thunder" else "nvFuser can run here"
            )
            return True
        if session.source == "thunder":
            session.fail(f"Cannot take thunder regions: {failure}. `--regions fx` needs neither.")
        severity = "info" if failure.startswith(availability.NEEDS_GPU) else "warning"
        session.chose("fx", "nvFuser cannot run")
        session.spool.problem(
            "nvfuser unavailable", f"{failure}. Comparing torch.compile with eager.", severity, once=True
        )
        return False

    def compile(
        self,
        module: fx.GraphModule,
        example_inputs: Sequence[Any],
        incumbent: str | None,
        inductor_options: Mapping[str, Any] | None = None,
        thunder_compiler: Callable[..., Any] | None = None,
    ) -> Callable[..., Any]:
        """`thunder_compiler` is the script's own, if it has one, and carries its options."""
        self._session.spool.begin()
        made = [node.meta.get("example_value") for node in module.graph.nodes]
        if not self.takes_thunder([*example_inputs, *made]):
            return self._compile_fx(module, example_inputs, incumbent, inductor_options)
        key = key_for_thunder(module, example_inputs), id(thunder_compiler)
        if key in self._cut_by_thunder:
            return self._cut_by_thunder[key]
        untouched = copy_of(module)

        def fall_back(error: Exception, inputs: Sequence[Any]) -> Callable[..., Any]:
            reason = native.summary_of(error)
            if self._session.source == "thunder":
                self._session.fail(f"Thunder cannot trace this code ({reason}). Try `--regions fx`.")
            self._session.chose("fx", "Thunder cannot trace some of the code")
            self._session.spool.problem_from(
                error, "thunder failed", "Thunder failed on a graph, which is cut by fx instead"
            )
            return self._compile_fx(untouched, inputs, incumbent, inductor_options)

        try:
            split = (thunder_compiler or _default_thunder)(module, example_inputs)
        except Exception as error:
            return fall_back(error, example_inputs)
        self.thunder.adopt(split, incumbent)
        for piece in thunder.inductors_pieces(split):
            self.enter_context(
                thunder.running_eagerly(piece, functools.partial(with_marked_backward, self._session))
            )
        for part in thunder.jitted_parts(split):
            wrap = functools.partial(
                twice_differentiable, eager=thunder.original_of(part), on_use=self._note_second_order
            )
            self.enter_context(thunder.wrapping_forward(part, wrap))
        chosen = _FirstChoice(thunder.failing_quickly(split), fall_back)

        def marked(*args: Any) -> Any:
            with self._session.marking():
                return chosen(*args)

        return self._cut_by_thunder.setdefault(key, marked)

    def _compile_fx(
        self,
        module: fx.GraphModule,
        example_inputs: Sequence[Any],
        incumbent: str | None,
        options: Mapping[str, Any] | None,
    ) -> Callable[..., Any]:
        untouched = copy_of(module)
        try:
            compiled = fx_backend(self._session, incumbent, options)(module, example_inputs)
        except torch._dynamo.exc.RestartAnalysis:
            raise
        except Exception as error:
            self._session.spool.problem_from(
                error, "not captured", "A graph could not be traced, and is left out"
            )
            return module.forward
        return twice_differentiable(compiled, untouched, self._note_second_order)

    def _note_second_order(self) -> None:
        message = (
            "The script differentiates a backward (create_graph=True), which no compiler can. That "
            "part runs eagerly, and its second backward is in no region."
        )
        self._session.spool.problem("not captured", message, "info", once=True)


def _is_model(inputs: Sequence[Any]) -> bool:
    return any(isinstance(value, torch.nn.Parameter) for value in inputs)


def _default_thunder(module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
    """Cuts a model as thunderfx does, by data flow, and a function as thunder.jit does, in program order."""
    with thunder.splitting_at_collectives():
        return thunder.compile_graph(module, inputs, "dataflow" if _is_model(inputs) else "consecutive")


class _FirstChoice:
    """Thunder traces at the first call, so only then is it known whether it can."""

    def __init__(self, first: Callable[..., Any], make_second: Callable[..., Callable[..., Any]]) -> None:
        self._chosen = first
        self._make_second: Callable[..., Callable[..., Any]] | None = make_second

    def __call__(self, *args: Any) -> Any:
        make_second, self._make_second = self._make_second, None
        try:
            return self._chosen(*args)
        except Exception as error:
            if make_second is None:
                raise
            self._chosen = make_second(error, args)
        return self._chosen(*args)
