"""Describes one of Thunder's nvFusion regions: nvFuser's definition, and the same ops in ATen."""

import functools
import hashlib
import inspect
import linecache
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from fusescope.adapters import thunder
from fusescope.native import Json
from fusescope.regions import aten
from fusescope.regions.nvfuser import describe_fusion


class ThunderFusion:
    """Wraps Thunder's FusionDefinitionWrapper."""

    def __init__(self, wrapper: Any) -> None:
        self._wrapper = wrapper
        # The wrapper keeps its symbols only in the closure that builds its definition.
        closure = inspect.getclosurevars(wrapper.get_fd.__wrapped__).nonlocals
        self.symbols: list[Any] = closure["bsyms"]
        self._inputs = closure["sorted_unique_inputs"]
        self._outputs = closure["sorted_unique_outputs"]
        self._lowered: dict[str, Any] = {}  # The symbols of `eager`, by their results

    @functools.cached_property
    def eager(self) -> Callable[..., Any]:
        """The function that Thunder would hand to torch.compile for this region."""
        symbols = [*map(_with_plain_random, self.symbols)]
        function, lowered = thunder.lower_to_eager(symbols, self._inputs, self._outputs)
        self._lowered = {output.name: symbol for symbol in lowered for output in symbol.flat_proxy_outs}
        return function

    def definition(self, args: Sequence[Any]) -> Any:
        return self._wrapper.get_fd(self._wrapper.to_descriptors(args))

    def digest(self, args: Sequence[Any]) -> str:
        """The same in another start of the script."""
        return hashlib.sha256(repr(self.definition(args)).encode()).hexdigest()

    def options(self) -> Json:
        return {"enable": self._wrapper.enable_options or [], "disable": self._wrapper.disable_options or []}

    def describe(self, args: Sequence[Any], line_of: Callable[[Any], int | None] = lambda _: None) -> Json:
        """`line_of` gives the position of a symbol's source line."""

        def locate() -> int | None:
            symbol = self._lowered.get(_value_being_made())
            return line_of(symbol) if symbol else None

        names = aten.input_names(len(args))
        return aten.describe_function(self.eager, args, names, locate) | {
            "nvfuser": describe_fusion(self.definition(args), names)
        }


def _value_being_made() -> str:
    """Thunder runs a trace as Python source, with one assignment a line."""
    for frame, line in traceback.walk_stack(None):
        if frame.f_code.co_name == "to_be_compiled":
            return (
                linecache.getline(frame.f_code.co_filename, line)
                .partition("=")[0]
                .partition(",")[0]
                .strip("( ")
            )
    return ""


def _with_plain_random(symbol: Any) -> Any:
    """Thunder passes nvFuser a seed that differs in each step. PyTorch's generator keeps its own."""
    from thunder.core import prims

    if symbol.sym.id is not prims.PrimIDs.UNIFORM_PHILOX:
        return symbol
    kwargs = {key: value for key, value in symbol.kwargs.items() if key not in ("seed", "offset")}
    return prims.uniform.bind(*symbol.args, **kwargs, output=symbol.output)
