"""scripts/check-layers, on small trees that have the real table."""

import shutil
import subprocess

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("path", "include", "fault"),
    [
        ("core/views/a.cpp", '"core/model/run.h"', ""),
        ("core/import/a.cpp", '"core/record/options.h"', "core/import may not include"),
        ("core/analysis/a.h", '"core/views/table.h"', "core/analysis may not include"),
        ("core/analysis/a.h", '"../views/table.h"', "by its path"),
        ("app/cli/a.cpp", "<QString>", "without Qt"),
        ("core/new/a.cpp", "<string>", "no row for core/new"),
    ],
)
def test_includes_are_held_to_the_table(tmp_path, path, include, fault):
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs/architecture.md", tmp_path / "docs")
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {include}\n")
    done = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert fault in done.stderr
