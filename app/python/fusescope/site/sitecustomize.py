"""Starts the agent in every Python that the user's command runs. core/launch puts this folder on PYTHONPATH.

The script may start tools that run on an old Python, so this file has to parse there.
"""

import importlib.machinery
import importlib.util
import os
import sys

_SITE = os.path.dirname(os.path.abspath(__file__))


class _PackageFinder:
    """Lets any interpreter import this very package, and shows it nothing else of the folder around it."""

    @staticmethod
    def find_spec(name: str, *_: object) -> "importlib.machinery.ModuleSpec | None":
        if name != "fusescope":
            return None
        return importlib.util.spec_from_file_location(
            name, os.path.join(os.path.dirname(_SITE), "__init__.py")
        )


def _run_hidden_sitecustomize() -> None:
    others = [path for path in sys.path if os.path.abspath(path) != _SITE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _PackageFinder)
_run_hidden_sitecustomize()
if "FUSESCOPE_AGENT" in os.environ and sys.version_info >= (3, 10):
    from fusescope.agent.arrival import await_torch

    await_torch(os.environ["FUSESCOPE_AGENT"], os.environ.get("FUSESCOPE_WORKSPACE"))
