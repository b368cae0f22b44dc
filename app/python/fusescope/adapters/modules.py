"""torch's modules."""

import types

import torch._dynamo
from torch import nn

from fusescope.adapters.patching import Function

call_module: Function = nn.Module.__call__


def route_calls(call: Function) -> None:
    """Dynamo takes a shortcut through modules only if their call is the one that it knows.

    Each change flushes the type caches of all modules.
    """
    nn.Module.__call__ = torch._dynamo.variables.nn_module.unpatched_nn_module_call = call


def is_under_transform() -> bool:
    """Such as vmap, grad or jvp, which AOTAutograd's graphs cannot run under."""
    return (
        torch._C._functorch.peek_interpreter_stack() is not None
        or torch.autograd.forward_ad._current_level >= 0
    )


def compiled_call(module: object) -> Function | None:
    return getattr(module, "_compiled_call_impl", None)


def called_in(frame: types.FrameType) -> nn.Module | None:
    """The module, if this is the frame of its call."""
    return frame.f_locals["self"] if frame.f_code is nn.Module._call_impl.__code__ else None
