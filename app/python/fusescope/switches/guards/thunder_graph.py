"""Runs a graph under Thunder."""

import functools
from typing import Any

from torch import fx, nn

from fusescope.adapters.thunder_autocast import mend_thunders_autocast
from fusescope.switches.guards.graph import GuardedGraph
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.one_node import OneNode


class ThunderGraph(GuardedGraph):
    COMPILERS_ERROR = Exception  # nvFuser compiles a kernel as it first runs, and raises plain errors.

    def __init__(
        self, graph: fx.GraphModule, inputs: list[Any], guard: Guard, like_eager: bool = True
    ) -> None:
        self._has_run = False
        super().__init__(graph, inputs, self._compile, guard, like_eager)

    def _compile(self, graph: fx.GraphModule, inputs: list[Any]) -> Any:
        from thunder.dynamo import ThunderCompiler

        mend_thunders_autocast()
        split = ThunderCompiler(fusion_type="dataflow")(graph, inputs)
        # A graph adorns an error with its source, which takes Thunder many minutes.
        for part in split.modules():
            if isinstance(part, fx.GraphModule):
                type(part)._wrapped_call = staticmethod(nn.Module._wrapped_call_impl)
        return functools.partial(OneNode.apply, split) if self.reach else split

    def __call__(self, *args: Any) -> Any:
        has_run, self._has_run = self._has_run, True
        try:
            return super().__call__(*args)
        except Exception as error:  # Thunder traces at the first call, and compiles again for new sizes.
            if has_run and self.writes_inputs:  # They may have been written already.
                raise
            cause = " ".join(str(error).split())[:200]
            self.guard.step_aside(f"Thunder failed ({type(error).__name__}: {cause})")
        return self.eager(*args)

    def refusal_of_backward(self, keeps_graph: bool) -> str | None:
        return super().refusal_of_backward(keeps_graph) or (
            "the script keeps a graph" if keeps_graph else None
        )
