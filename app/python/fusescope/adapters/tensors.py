"""What torch says of tensors and their devices."""

from typing import Any

import torch


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def signature_of(args: Any) -> tuple[Any, ...]:
    """What must be equal for two calls to be calls of the same regions."""
    return tuple((a.dtype, a.device, a.shape, a.stride()) for a in args if isinstance(a, torch.Tensor))


def device_of(tensors: Any) -> torch.device:
    """Where the work is done. Scalars on the CPU may take part in work elsewhere."""
    devices = [tensor.device for tensor in tensors if isinstance(tensor, torch.Tensor)]
    return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))


def used_device() -> torch.device:
    """Asking anything of a GPU that the script does not use would make a context on it."""
    if not torch.cuda.is_initialized():
        return torch.device("cpu")
    indices = (torch.cuda.current_device(), *range(torch.cuda.device_count()))
    index = next(filter(torch.cuda.memory_reserved, indices), None)
    return torch.device("cpu") if index is None else torch.device("cuda", index)
