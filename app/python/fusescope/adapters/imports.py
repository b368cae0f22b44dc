"""Runs code right after a module is imported, without importing it."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Watcher:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action
        self._searching = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """Stays in place until the module really runs: libraries often only ask whether it exists."""
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_act(module: ModuleType) -> None:
                execute(module)
                if self in sys.meta_path:
                    self.cancel()
                    self._action()

            spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec

    def cancel(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]


def when_imported(name: str, action: Callable[[], None]) -> Callable[[], None]:
    """Calls `action` now if the module is there already. Returns a function that cancels the wait."""
    watcher = _Watcher(name, action)
    if sys.modules.get(name):
        action()
    else:
        sys.meta_path.insert(0, watcher)
    return watcher.cancel
