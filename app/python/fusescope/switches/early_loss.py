"""Lets `loss.item()` return without waiting for the backward pass and the optimizer.

The loss is copied to the host when its backward begins. The host can then prepare the next step while the GPU
ends this one.
"""

from typing import Any, NamedTuple

import torch

from fusescope.adapters import dynamo
from fusescope.adapters.patching import replacing
from fusescope.switches.board import Script, Switch

_CODE = """backward, item, early = torch.Tensor.backward, torch.Tensor.item, {}
def copy_then_backward(loss, *args, **kwargs):  # Right only while nothing changes the loss afterwards.
    early.update(loss=loss, copy=loss.detach().to("cpu", non_blocking=True))
    early.update(copied=torch.cuda.current_stream().record_event())
    backward(loss, *args, **kwargs)
def item_of_copy(tensor):
    is_loss = tensor is early.get("loss")
    return early["copied"].synchronize() or item(early["copy"]) if is_loss else item(tensor)
torch.Tensor.backward, torch.Tensor.item = copy_then_backward, item_of_copy"""
# A write through `.data` leaves the version as it was, so the first reads are made both ways.
_CHECKED_READS = 3


class _Copy(NamedTuple):
    version: int
    value: torch.Tensor
    done: Any  # An event, on a GPU


@dynamo.uncompiled
def _has_other_ranks() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())


def obstacle(script: Script) -> str | None:
    if script.device.type != "cuda":
        return "it needs a GPU"
    return "ranks may sum their losses in place, which cannot be seen" if _has_other_ranks() else None


@dynamo.uncompiled
def _copies_of(tensor: torch.Tensor) -> dict[Any, Any] | None:
    """They stay with the graph's node, since a tensor may be reused by a CUDA graph, or be pickled."""
    node = tensor.grad_fn if type(tensor) is torch.Tensor else None
    return None if node is None else node.metadata


@dynamo.uncompiled
def _copy_of(loss: torch.Tensor) -> _Copy:
    value = loss.detach().to("cpu", non_blocking=True, copy=True)
    done = torch.cuda.current_stream(loss.device).record_event() if loss.is_cuda else None
    return _Copy(loss._version, value, done)


def turn_on(switch: Switch) -> None:
    real_backward, real_item = torch.Tensor.backward, torch.Tensor.item
    reads, is_trusted = 0, True

    def backward(loss: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        copies = _copies_of(loss) if is_trusted and not _has_other_ranks() else None
        is_capturing = loss.is_cuda and torch.cuda.is_current_stream_capturing()
        if copies is not None and loss.numel() == 1 and not is_capturing:
            copies[_Copy, loss.output_nr] = _copy_of(loss)
        return real_backward(loss, *args, **kwargs)

    def item(tensor: torch.Tensor) -> Any:
        nonlocal reads, is_trusted
        copies = _copies_of(tensor)
        copy = copies.get((_Copy, tensor.output_nr)) if copies else None
        if copy is None or copy.version != tensor._version:
            return real_item(tensor)
        if copy.done:
            copy.done.synchronize()
        reads += 1
        if reads > _CHECKED_READS and is_trusted:
            return real_item(copy.value)
        is_trusted &= repr(real_item(copy.value)) == repr(real_item(tensor))  # NaN equals nothing.
        switch.code = _CODE if is_trusted else None
        return real_item(tensor)

    for name, function in (("backward", backward), ("item", item)):
        switch.board.enter_context(replacing(torch.Tensor, name, dynamo.uncompiled(function)))
