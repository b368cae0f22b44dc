"""Has Inductor say, in comments in its generated code, which line and modules each launch comes from.

Equal kernels are shared between layers, so only the place of a call can tell. Comments survive in the cache.
"""

import contextlib
import functools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fusescope.adapters.imports import when_imported
from fusescope.adapters.lines import line_of_node
from fusescope.adapters.patching import replacing
from fusescope.native import Json

_MARK = "# fusescope: "
_LAUNCH = re.compile(r"\.run\(|extern_kernels\.|torch\.ops\.|\baten\.|\b(cpp_\w+)\(")
# "L['self'].layers.0" or "G['model']._modules['1']": a variable, and the way from it.
_VARIABLE = re.compile(r"^.*?[LG]\[[^\]]*\]")


class Site(NamedTuple):
    line: Json | None
    function: str
    modules: list[tuple[str, str]]  # Each one's path from some variable, and its class
    cpp_kernel: str | None


def _innermost_module(node: Any) -> tuple[str, str] | None:
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    if not stack:
        return None
    path, kind = next(reversed(stack.values()))
    names = [name for name in re.findall(r"\w+", _VARIABLE.sub("", path)) if name != "_modules"]
    return ".".join(names), getattr(kind, "__name__", str(kind).rpartition(".")[2])


def _submodule_of(node: Any) -> tuple[str, str] | None:
    """Whether Dynamo names the model itself depends only on how it was entered."""
    module = _innermost_module(node)
    return module if module and module[0] else None


def _origins_of(step: Any) -> list[Any]:
    """A library call counts as itself alone, not as the views and casts that lead to it."""
    buffers = [part.node for part in step.get_nodes() if part.node is not None]
    if step.is_extern() and getattr(buffers[0], "origin_node", None) is not None:
        return [buffers[0].origin_node]
    origins = [
        origin for buffer in buffers for origin in buffer.get_origins() if origin.op == "call_function"
    ]
    return [origin for origin in origins if not getattr(origin.target, "is_view", False)] or origins


def _place_of(node: Any) -> tuple[Json, str]:
    (line,) = line_of_node(node)
    function = re.search(
        rf'{re.escape(line["file"])}", line {line["line"]}, in (\S+)', node.meta["stack_trace"]
    )
    return line, function[1] if function else ""


def _is_alone(step: Any) -> bool:
    return bool(step.is_extern() or step.is_template())


def _comment_on(step: Any) -> str:
    origins = _origins_of(step)
    places = Counter(json.dumps(_place_of(origin)) for origin in origins if line_of_node(origin))
    modules = {module for origin in origins if (module := _innermost_module(origin))}
    line, function = json.loads(places.most_common(1)[0][0]) if places else (None, "")
    return _MARK + json.dumps(
        {"line": line, "function": function, "modules": sorted(modules), "alone": _is_alone(step)}
    )


def _patch_scheduler(stack: contextlib.ExitStack) -> None:
    from torch._inductor.scheduler import Scheduler
    from torch._inductor.virtualized import V

    enter = Scheduler.enter_context

    @functools.wraps(enter)
    def enter_context(scheduler: Any, step: Any) -> None:
        enter(scheduler, step)
        if V.graph.cpp_wrapper or getattr(V.graph, "fx_wrapper", False):
            return
        if step.get_device() and _is_alone(step):
            scheduler.flush()  # As it is about to, but the C++ kernels that wait must not get this comment.
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
            V.graph.wrapper_code.writeline(_comment_on(step))

    stack.enter_context(replacing(Scheduler, "enter_context", enter_context))


def _patch_cache_key(stack: contextlib.ExitStack) -> None:
    """A graph that was cached without the comments would not do. Its kernels are still found in the cache."""
    from torch._inductor.codecache import FxGraphHashDetails

    create = FxGraphHashDetails.__init__

    @functools.wraps(create)
    def init(details: Any, graph: Any, *args: Any, **kwargs: Any) -> None:
        create(details, graph, *args, **kwargs)
        # The same ops may come from other lines, once the script has been edited.
        nodes = graph.graph.nodes if graph is not None else []
        details.fusescope_places = [json.dumps([line_of_node(node), _submodule_of(node)]) for node in nodes]

    stack.enter_context(replacing(FxGraphHashDetails, "__init__", init))


@contextlib.contextmanager
def sites_in_generated_code() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(when_imported("torch._inductor.codecache", lambda: _patch_cache_key(stack)))
        stack.callback(when_imported("torch._inductor.scheduler", lambda: _patch_scheduler(stack)))
        yield


def kind_of(frame: Any) -> str | None:
    """Gives "generated" for frames that launch a graph's kernels, and "framework" for the rest of a file."""
    if "AsyncCompile" not in frame.f_globals or "async_compile" in frame.f_code.co_filename:
        return None
    name = frame.f_code.co_name
    return "generated" if name == "call" or name.startswith("partition_") else "framework"


def sites_by_line(lines: Iterable[str]) -> dict[int, Site]:
    """A launch has the comments since the launch before it: one C++ kernel may hold several steps."""
    sites = {}
    comments: list[Json] = []
    has_launched = False
    for number, text in enumerate(map(str.strip, lines), 1):
        if text.startswith(_MARK):
            comment = json.loads(text.removeprefix(_MARK))
            joins = comments and not (has_launched or comment["alone"] or comments[-1]["alone"])
            comments, has_launched = [*comments, comment] if joins else [comment], False
        elif not text.startswith(("#", "assert_")) and (launch := _LAUNCH.search(text)):
            has_launched = True
            first: Json = next((own for own in comments if own["line"]), {"line": None, "function": ""})
            modules = [(path, kind) for own in comments for path, kind in own["modules"]]
            sites[number] = Site(first["line"], first["function"], modules, launch[1])
    return sites
