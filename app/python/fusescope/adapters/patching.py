"""The two ways to patch. Each gives a context manager, whose exit undoes it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

Function = Callable[..., Any]
Patch = AbstractContextManager[Any]


def replacing(owner: Any, name: str, replacement: Any) -> Patch:
    return mock.patch.object(owner, name, replacement)


def wrapping(owner: Any, name: str, around: Function) -> Patch:
    """`around` gets the real function, and then the arguments."""
    real = getattr(owner, name)
    return replacing(owner, name, lambda *args, **kwargs: around(real, *args, **kwargs))
