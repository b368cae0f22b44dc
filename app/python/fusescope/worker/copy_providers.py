"""The ways to copy one dense tensor into another."""

import ctypes
import functools
from typing import Any

import torch

from fusescope import native, sampling
from fusescope.adapters.tensors import dtype_name
from fusescope.installation import TORCH_LIBRARY


class _PlainCopy(ctypes.Structure):
    """core/regions/measure/plain_copy.h"""

    _fields_ = (
        ("provider", ctypes.c_char_p),
        ("to", ctypes.c_void_p),
        ("source", ctypes.c_void_p),
        ("elements", ctypes.c_int64),
        ("element_bytes", ctypes.c_int64),
        ("dtype", ctypes.c_char_p),
        ("gpu", ctypes.c_int),
    )


@functools.cache
def _torch_library() -> Any:
    remedy = "Install fusescope with pip's --no-build-isolation, so that it is built for this torch"
    try:
        library = ctypes.CDLL(str(TORCH_LIBRARY))
    except OSError as error:
        raise native.MeasureError(f"the LibTorch part is missing or does not load. {remedy}") from error
    library.fusescope_torch_version.restype = ctypes.c_char_p
    built_for = library.fusescope_torch_version().decode()
    if not torch.__version__.startswith(built_for):
        raise native.MeasureError(f"the LibTorch part was built for torch {built_for}. {remedy}")
    return library


def copy_workload(provider: str, to: torch.Tensor, source: torch.Tensor) -> sampling.Workload:
    """The tensors must outlive the result."""
    if provider == "triton":
        from fusescope.worker.triton_copy import triton_copy

        return sampling.Workload(functools.partial(triton_copy, to, source))
    function = (
        _torch_library().fusescope_torch_copy if provider == "torch" else native.library().fusescope_copy
    )
    copy = _PlainCopy(
        provider.encode(),
        to.data_ptr(),
        source.data_ptr(),
        source.numel(),
        source.element_size(),
        dtype_name(source.dtype).encode(),
        source.get_device(),
    )
    return sampling.native_workload(function, copy)
