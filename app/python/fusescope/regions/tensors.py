"""Describes tensors so that others like them can be made later."""

import base64
import math
import zlib
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from fusescope.adapters.tensors import dtype_name
from fusescope.native import Json
from fusescope.regions.inputs import without_expansion

_SAMPLED_FLOATS = 1 << 14  # Gives a spread to 1%. With more, torch's threads would contend with the workers.
_MOST_EXACT_INTEGERS = 1 << 22


def encode_constant(value: Any) -> Any:
    """The JSON form of an op's argument that is not a tensor. Raises TypeError if it has none."""
    if isinstance(value, (list, tuple)):
        return [encode_constant(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"expr": f"float('{value}')"}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, complex):
        return {"expr": f"complex('{value}')"}
    if isinstance(value, torch.device):
        return {"expr": "torch.device('cpu')" if value.type == "cpu" else "device"}
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return {"expr": str(value)}
    raise TypeError(f"an argument of type {type(value).__name__} cannot be stored")


class Layouts:
    """Gives layouts in which views of one buffer have one storage number. Keeps no memory alive."""

    def __init__(self) -> None:
        self._storages: dict[StorageWeakRef, int] = {}

    def of(self, tensor: torch.Tensor) -> Json:
        if tensor.layout != torch.strided or tensor.is_nested:
            raise TypeError("sparse and nested tensors cannot be stored")
        storage = StorageWeakRef(tensor.untyped_storage())
        return {
            "dtype": dtype_name(tensor.dtype),
            "element_bytes": tensor.element_size(),
            "shape": list(tensor.shape),
            "strides": list(tensor.stride()),
            "offset": tensor.storage_offset(),
            "storage": self._storages.setdefault(storage, len(self._storages)),
            "device_type": tensor.device.type,
        }

    def input(self, name: str, value: Any) -> Json:
        if isinstance(value, torch.Tensor):
            return {"name": name, "tensor": self.of(value), "contents": contents_of(value)}
        return {"name": name, "contents": encode_constant(value)}


def _float_contents(flat: torch.Tensor) -> Json:
    values = flat[:: flat.numel() // _SAMPLED_FLOATS | 1].to("cpu", torch.float64)
    finite = values[values.isfinite()]
    if finite.numel() == 0:
        finite = torch.zeros(1)
    scale = finite.abs().max().item() or 1.0  # Masks hold the dtype's least value, whose square overflows.
    spread, mean = torch.std_mean(finite / scale, correction=0)
    return {
        "low": finite.min().item(),
        "high": finite.max().item(),
        "mean": mean.item() * scale,
        "spread": spread.item() * scale,
        "positive_infinities": values.isposinf().double().mean().item(),
        "negative_infinities": values.isneginf().double().mean().item(),
    }


def contents_of(tensor: torch.Tensor) -> Json:
    """Statistics. Integers steer addresses, so they go whole to the core, which keeps only a summary."""
    flat = without_expansion(tensor.detach()).reshape(-1)
    if flat.numel() == 0:
        return {}
    if flat.is_complex():
        return _float_contents(torch.view_as_real(flat.resolve_conj()).reshape(-1))
    if flat.is_floating_point():
        return _float_contents(flat)
    if flat.dtype == torch.bool:
        return {"density": flat.count_nonzero().item() / flat.numel()}
    low, high = torch.aminmax(flat if flat.dtype.is_signed else flat.long())
    contents = {"low": low.item(), "high": high.item()}
    if flat.numel() > _MOST_EXACT_INTEGERS:
        return contents
    data = torch.empty(flat.shape, dtype=flat.dtype).copy_(flat).view(torch.uint8).numpy().tobytes()
    return {**contents, "data": base64.b64encode(zlib.compress(data, 1)).decode()}
