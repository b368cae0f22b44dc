"""What Dynamo does with the script's own torch.compile, heard without changing it."""

import contextlib
import functools
import time
import types
from collections.abc import Callable
from typing import Any

import torch
import torch._dynamo
from torch._dynamo import convert_frame, eval_frame, output_graph, symbolic_convert

from fusescope.adapters.lines import innermost_line, is_plumbing
from fusescope.adapters.patching import replacing
from fusescope.native import Json

_LONGEST_REASON = 300
# Above this, a recompile limit has been raised so as never to be hit.
_HIGHEST_USUAL_LIMIT = 16
_SPARE_COMPILES = 4


def leave_alone(*functions: Callable[..., Any]) -> None:
    """Dynamo compiles neither them nor anything that they call."""
    never = eval_frame.FrameExecStrategy(eval_frame.FrameAction.SKIP, eval_frame.FrameAction.SKIP)
    for function in functions:
        for code in (function.__code__, *function.__code__.co_consts):
            if isinstance(code, types.CodeType):
                eval_frame.set_code_exec_strategy(code, never)


def most_compiles() -> int:
    """How many steps may compile before there is no hope that it stops."""
    limit = torch._dynamo.config.recompile_limit
    return _SPARE_COMPILES + (limit if limit <= _HIGHEST_USUAL_LIMIT else 0)


def _first_words(reason: str) -> str:
    lines = [line.strip() for line in reason.splitlines() if line.strip()]
    # A heading may come before the kind of break, and an explanation follows it.
    explained = next((place for place, line in enumerate(lines) if line.startswith("Explanation:")), 0)
    text = ". ".join(line.rstrip(".") for line in lines[max(explained - 1, 0) : explained + 1])
    return text.replace("Explanation: ", "")[:_LONGEST_REASON] + "."


class CompileEvents(contextlib.ExitStack):
    """`on_start` and `on_end` hear of every compile, backward's included, and of a CUDA graph's capture."""

    def __init__(self, on_start: Callable[[], None], on_end: Callable[[int, int], None]) -> None:
        super().__init__()
        self.backends: set[str] = set()
        self._on_start, self._on_end = on_start, on_end
        self._events: dict[tuple[str, str], Json] = {}
        self._traced_code: set[types.CodeType] = set()
        self._recompile: Json | None = None  # The one that is going on, or whose backward is yet to come
        self._began_ns = 0

    def start(self) -> None:
        handler = torch._dynamo.callback_handler
        # Registered callbacks would not survive torch._dynamo.reset().
        self._after(handler, "run_start_callbacks", self._compile_begins)
        self._after(handler, "run_end_callbacks", self._compile_ends)
        self._after(convert_frame, "get_and_maybe_log_recompilation_reasons", self._recompiles)
        self._after(convert_frame, "exceeds_recompile_limit", self._limit_checked)
        self._after(symbolic_convert.InstructionTranslatorBase, "log_graph_break", self._graph_breaks)
        self._after(output_graph.OutputGraph, "call_user_compiler", self._graph_compiled)

    def events(self, uncalled: list[tuple[Json, Any]]) -> list[Json]:
        """As core/model/real_step.h's CompileEvent. `uncalled` has the line and code of unused wrappers."""
        # Libraries compile helpers that few scripts need, and other compiled code may have inlined a wrapper.
        unused = [
            source
            for source, code in uncalled
            if "-packages/" not in source["file"] and code not in self._traced_code
        ]
        reason = "What torch.compile returned here was not called in any step that was watched."
        never_called = {
            str(source): {
                "event": "never called",
                "source": source,
                "reason": reason,
                "count": unused.count(source),
            }
            for source in unused
        }
        return [*self._events.values(), *never_called.values()]

    def _after(self, owner: Any, name: str, listener: Callable[..., None]) -> None:
        """Another torch may lack the function, or call it otherwise. That must not fail the script."""
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            with contextlib.suppress(AttributeError, LookupError, TypeError):
                listener(result, *args, **kwargs)
            return result

        self.enter_context(replacing(owner, name, call))

    def _count(self, event: str, frames: list[tuple[str, int]], reason: str) -> Json:
        source = next(iter(innermost_line(frames)), None)
        known = self._events.setdefault((event, str(source)), {"event": event, "source": source, "count": 0})
        known.update(reason=reason, count=known["count"] + 1)
        return known

    def _compile_begins(self, _: None, args: Any) -> None:
        if args.callback_trigger.name == "DYNAMO":
            self._recompile = None
        self._began_ns = time.time_ns()
        self._on_start()

    def _compile_ends(self, *_: Any) -> None:
        now_ns = time.time_ns()
        if self._recompile is not None:
            self._recompile["time_ns"] = self._recompile.get("time_ns", 0) + now_ns - self._began_ns
        self._on_end(self._began_ns, now_ns)

    def _recompiles(
        self, reasons: list[str], _: Any, frame: Any, *__: Any, skip_logging: bool = False
    ) -> None:
        if skip_logging:
            return
        guard = (
            reasons[0].split(": ", 1)[-1].splitlines()[0].split("  #")[0].strip() if reasons else "unknown"
        )
        place = (frame.f_code.co_filename, frame.f_code.co_firstlineno)
        self._recompile = self._count(
            "recompile", [place], f"The guard that failed last: {guard[:_LONGEST_REASON]}."
        )

    def _limit_checked(self, result: tuple[bool, str], *_: Any) -> None:
        if result[0] and self._recompile is not None:
            limit = getattr(torch._dynamo.config, result[1])
            self._recompile["reason"] = f"The recompile limit of {limit} was hit. {self._recompile['reason']}"
            self._recompile["hit_limit"] = True

    def _graph_breaks(self, _: None, *args: Any, **kwargs: Any) -> None:
        reason = kwargs["reason"] if "reason" in kwargs else args[2]
        stack = getattr(kwargs.get("exc"), "real_stack", None) or torch._guards.TracingContext.extract_stack()
        frames = [(frame.filename, frame.lineno) for frame in stack]
        # Our own hooks break a compiled optimizer's wrapper, but not its graph.
        is_ours = frames[-1][0].endswith("optim/optimizer.py") and "disable" in reason
        if not is_ours and not all(is_plumbing(file) for file, _ in frames):
            self._count("graph break", frames, _first_words(reason))

    def _graph_compiled(self, _: Any, graph: Any, *__: Any) -> None:
        self._traced_code.update(graph.tracing_context.traced_code)
        backend = eval_frame.innermost_fn(graph.compiler_fn)
        self.backends.add(getattr(backend, "compiler_name", None) or getattr(backend, "__name__", "unknown"))
