"""scripts/check-layers, on small trees that have the real table."""

import shutil
import subprocess

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("core/views/a.cpp", '#include "core/model/run.h"', ""),
        ("core/import/a.cpp", '#include "core/regions/record/options.h"', "core/import may not include"),
        (
            "core/regions/cut/a.h",
            '#include "core/regions/sweep/points.h"',
            "core/regions/cut may not include",
        ),
        ("core/trace/a.h", '#include "../views/table.h"', "by its path"),
        ("app/cli/a.cpp", "#include <QString>", "without Qt"),
        ("core/new/a.cpp", "#include <string>", "no row for core/new"),
        ("app/python/fusescope/agent/a.py", "from fusescope.watch import hooks", ""),
        (
            "app/python/fusescope/watch/a.py",
            "from fusescope import tracing",
            "fusescope.watch may not import",
        ),
        ("app/python/fusescope/watch/a.py", "def f(): import fusescope.agent.trial", "may not import"),
        ("app/python/fusescope/watch/a.py", "from ..agent import trial", "by its full path"),
        ("app/python/fusescope/watch/a.py", "from unittest import mock", "is for tests"),
        ("app/python/fusescope/new/a.py", "", "no row for fusescope.new"),
    ],
)
def test_includes_and_imports_are_held_to_the_tables(tmp_path, path, line, fault):
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs/architecture.md", tmp_path / "docs")
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"{line}\n")
    done = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert fault in done.stderr
