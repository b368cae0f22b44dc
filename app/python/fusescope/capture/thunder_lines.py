"""Keeps the user's source lines on Thunder's symbols, in the three places where Thunder loses them."""

from collections.abc import Callable
from typing import Any

from fusescope.regions.lines import is_plumbing


def keep_source_lines(patch: Callable[[Any, str, Any], None]) -> None:
    """`patch` replaces an attribute of a class."""
    from thunder.core.trace import TraceCtx
    from thunder.core.trace_interpreter import TraceSubstitutionProcessor
    from thunder.executors.nvfuserex_impl import nvFuserExecutor

    set_location = TraceCtx.set_current_source_location
    substitute = TraceSubstitutionProcessor.__call__
    flatten = nvFuserExecutor.flatten

    def set_user_location(trace: Any, file: str | None, positions: Any) -> None:
        """The interpreter also steps into Thunder's own helpers."""
        if file is None or not is_plumbing(file):
            set_location(trace, file, positions)

    def substitute_at_location(processor: Any) -> Any:
        """Gradients are written while their forward symbol is being processed."""
        process = processor.process_bsym

        def process_at_location(symbol: Any) -> None:
            set_location(processor.new_trace, symbol.source_filename, symbol.source_positions)
            process(symbol)
            set_location(processor.new_trace, None, None)

        processor.process_bsym = process_at_location
        return substitute(processor)

    def flatten_with_lines(executor: Any, symbol: Any) -> list[Any]:
        pieces: list[Any] = flatten(executor, symbol)
        for piece in pieces:
            if piece.source_filename is None:
                piece.source_filename, piece.source_positions = (
                    symbol.source_filename,
                    symbol.source_positions,
                )
        return pieces

    patch(TraceCtx, "set_current_source_location", set_user_location)
    patch(TraceSubstitutionProcessor, "__call__", substitute_at_location)
    patch(nvFuserExecutor, "flatten", flatten_with_lines)
