"""Tells the usual calls of clip_grad_norm_ from those that are left to torch."""

from typing import Any


def are_usual(max_norm: Any, norm_type: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return norm_type == 2 and not any((*args, *kwargs.values())) and isinstance(max_norm, int | float)
