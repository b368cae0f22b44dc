"""The two ways to patch. Each gives a context manager, whose exit undoes it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

Function = Callable[..., Any]
Patch = AbstractContextManager[Any]

_INHERITED = object()


class replacing(AbstractContextManager[None]):  # noqa: N801
    def __init__(self, owner: Any, name: str, replacement: Any) -> None:
        self._owner, self._name, self._replacement = owner, name, replacement

    def __enter__(self) -> None:
        self._own = vars(self._owner).get(self._name, _INHERITED)
        setattr(self._owner, self._name, self._replacement)

    def __exit__(self, *_: object) -> None:
        if self._own is _INHERITED:
            delattr(self._owner, self._name)
        else:
            setattr(self._owner, self._name, self._own)


def wrapping(owner: Any, name: str, around: Function) -> Patch:
    """`around` gets the real function, and then the arguments."""
    real = getattr(owner, name)
    return replacing(owner, name, lambda *args, **kwargs: around(real, *args, **kwargs))
