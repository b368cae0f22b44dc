"""Dynamo, and torch.compile around it."""

import types
from collections.abc import Callable
from typing import Any

from torch._dynamo.external_utils import wrap_inline

Function = Callable[..., Any]


def new_forwarder(target: Function, like: Function | None = None) -> Function:
    """A function of torch's own that calls `target`. It shares compiled code only with the one it is like."""
    inner = wrap_inline(target)
    code = like.__code__ if like else inner.__code__.replace()
    return types.FunctionType(code, inner.__globals__, closure=inner.__closure__)


def redirect(forwarder: Function, target: Function) -> None:
    """This takes a hook out of a function that the script holds."""
    [cell] = forwarder.__closure__ or ()
    cell.cell_contents = target
