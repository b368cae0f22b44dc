"""torch's modules."""

import contextlib
import types
from collections.abc import Iterator

import torch._dynamo
from torch import nn

from fusescope.adapters.patching import Function

call_module: Function = nn.Module.__call__


class ModuleCalls(contextlib.AbstractContextManager["ModuleCalls"]):
    """Sends each call of a module to `hook`. Setting or lifting it flushes all modules' type caches."""

    def __init__(self, hook: Function) -> None:
        self._hook = hook
        self._is_set = False

    def __enter__(self) -> "ModuleCalls":
        self._earlier, nn.Module.__call__, self._is_set = nn.Module.__call__, self._hook, True
        return self

    def __exit__(self, *_: object) -> None:
        nn.Module.__call__, self._is_set = self._earlier, False

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """So that Dynamo sees torch as it will stay. The patch may be undone meanwhile."""
        call, nn.Module.__call__ = nn.Module.__call__, self._earlier
        try:
            yield
        finally:
            if self._is_set:
                nn.Module.__call__ = call


def is_under_transform() -> bool:
    """Such as vmap, grad or jvp, which AOTAutograd's graphs cannot run under."""
    return (
        torch._C._functorch.peek_interpreter_stack() is not None
        or torch.autograd.forward_ad._current_level >= 0
    )


def inner_call(module: nn.Module) -> Function:
    """Its hooks and its forward, past any compiled form."""
    return module._call_impl


def compiled_call(module: object) -> Function | None:
    return getattr(module, "_compiled_call_impl", None)


def set_compiled_call(module: nn.Module, function: Function | None) -> None:
    """As Module.compile does."""
    module._compiled_call_impl = function


def called_in(frame: types.FrameType) -> nn.Module | None:
    """The module, if this is the frame of its call."""
    return frame.f_locals["self"] if frame.f_code is nn.Module._call_impl.__code__ else None
