"""`fusescope.backend`: a plan, for a script that calls torch.compile itself."""

import atexit
import os
from typing import Any

from torch import fx

from fusescope import native
from fusescope.adapters import dynamo
from fusescope.adapters.patching import Function
from fusescope.adapters.tensors import device_of
from fusescope.native import Json
from fusescope.spool import Spool
from fusescope.switches.board import Switchboard
from fusescope.watch.hooks import Watch


def read_plan(plan: str | os.PathLike[str] | Json, spool: Spool) -> Json:
    given = {"plan": plan} if isinstance(plan, dict) else {"path": os.fspath(plan)}
    checked = native.call("read_plan", **given)
    for notice in checked["notices"]:
        spool.notice(notice)
    found: Json = checked["plan"]
    return found


def backend(plan: str | os.PathLike[str] | Json) -> Function:
    """For `torch.compile(model, backend=fusescope.backend("plan.json"))`. A bad plan raises InputError.

    It turns all of the plan's switches on, for the rest of the process, as `fusescope apply` would.
    """
    from torch._inductor.compile_fx import compile_fx

    spool = Spool()
    checked = read_plan(plan, spool)
    watch = Watch.of_this_process()
    board = Switchboard(watch, spool, checked)
    atexit.register(board.close)
    is_eager = checked["incumbent"] == "eager"
    own = "inductor" if "compile" in board.switches or not is_eager else "eager"
    compiling = board.switches.get("compile") or board.switches.get("compilers")

    def compile_graph(graph: fx.GraphModule, inputs: list[Any]) -> Any:
        board.warn_of_differences(device_of(inputs))
        if is_eager and compiling:
            return board.graphs.compile_for_eager_script(compiling.guard, own, graph, inputs)
        plainly = (lambda graph, _: graph.forward) if is_eager else compile_fx
        return board.graphs.compile_as_asked(
            graph, inputs, dynamo.Backend(own, plainly if is_eager else None, {}, plainly)
        )

    if is_eager and compiling:
        board.enter_context(dynamo.checking_all_guards())
    return compile_graph
