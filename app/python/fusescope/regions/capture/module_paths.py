"""Says which module a graph's nodes come from."""

import itertools
import sys
import traceback
from collections.abc import Iterable
from typing import Any

from torch import fx, nn

from fusescope.adapters import dynamo, modules, thunder
from fusescope.watch.module_names import ModuleNames, Place, plain_path

Stack = list[Place]  # The modules that are running, outermost first


def _module_of(callee: Any) -> nn.Module | None:
    original = dynamo.uncompiled_form(callee)
    original = thunder.original_of(original) if thunder.has_compiled(original) else original
    owner = getattr(original, "__self__", original)
    return owner if isinstance(owner, nn.Module) else None


class ModulePaths:
    """Dynamo names a module by the expression that reached it, which starts anew after each graph break."""

    def __init__(self) -> None:
        self._names = ModuleNames()
        self._outermost: int | None = None

    def enter(self, callee: Any) -> None:
        """Before each outermost call."""
        model = _module_of(callee)
        self._outermost = None if model is None else id(model)
        if model is not None:
            self._names.add_model(model)

    def running(self) -> Stack:
        """While a graph is compiled, these are the modules around it, of which its nodes say nothing."""
        frames = reversed([frame for frame, _ in traceback.walk_stack(sys._getframe())])
        called = (_module_of(modules.called_in(frame)) for frame in frames)
        identities = dict.fromkeys(
            [self._outermost, *(id(module) for module in called if module is not None)]
        )
        return list(filter(None, map(self._names.place_of, identities)))

    def stack_of(self, node: fx.Node, around: Stack) -> Stack | None:
        traced = dynamo.modules_of(node)
        if traced is None:
            return None
        # Where a function calls the model, the first module that is met stands for the model.
        stack = around.copy()
        for identity, expression, kind in traced:
            relative = plain_path(expression.removeprefix(traced[0][1]).removeprefix("."))
            place = self._names.place_of(identity) or Place(relative, kind.__name__)
            stack += [place] * (place not in stack and not dynamo.is_wrapper(kind))
        return stack


def common_parent(stacks: Iterable[Stack | None]) -> Place | None:
    """None stands for an op whose place is not known."""
    levels = zip(*(stack for stack in stacks if stack is not None), strict=False)
    shared = list(itertools.takewhile(lambda places: len(set(places)) == 1, levels))
    return shared[-1][0] if shared else None
