"""The versions of all that a process has loaded."""

import importlib.metadata
import platform
import re
import sys
from pathlib import Path

import torch

from fusescope.native import Json

_COMPILER_PACKAGES = re.compile(r"nvidia[-_]|nvfuser|lightning[-_]thunder|(pytorch[-_])?triton")


def compiler_facts() -> list[Json]:
    """Those that a resumed recording must share with its first part."""
    return [
        {"section": "version", "name": name, "value": str(version)}
        for name in ("torch", "triton", "nvfuser_direct")
        if isinstance(version := getattr(sys.modules.get(name), "__version__", None), str)
    ]


def version_facts() -> list[Json]:
    versions = {"python": platform.python_version(), "cuda": torch.version.cuda}
    for name, module in list(sys.modules.items()):
        if "." not in name and not name.startswith("_") and name not in sys.stdlib_module_names:
            versions[name] = getattr(module, "__dict__", {}).get("__version__")
    for package in importlib.metadata.distributions():
        if _COMPILER_PACKAGES.match(package.name or ""):
            versions.setdefault(package.name, package.version)
    driver = Path("/proc/driver/nvidia/version")
    if driver.exists() and (found := re.search(r"\d+\.\d+(\.\d+)?", driver.read_text())):
        versions["nvidia driver"] = found.group()
    return [
        {"section": "version", "name": name, "value": str(version)}
        for name, version in sorted(versions.items())
        if isinstance(version, str)
    ]
