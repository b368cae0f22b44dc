"""The tutorial's commands, run for real on the CPU."""

import re
import shutil

import pytest
from support import CPU_ONLY, ROOT, cli, examples, view


def words_of(text):
    """Times differ from the page's, and so do verdicts and the columns that fit."""
    return set(re.findall(r"\b[A-Za-z_]{3,}\b", text)) - {"faster", "kept", "without"}


@pytest.mark.slow
def test_the_commands_print_the_words_that_the_page_shows(tmp_path):
    shutil.copy(ROOT / "resources/examples/tutorial.py", tmp_path)
    commands = list(examples("tutorial.md"))
    assert {words[0] for words, _ in commands} >= {"trace", "tune", "apply", "record", "repro"}
    for words, shown in commands:
        done = cli(*words, cwd=tmp_path, **CPU_ONLY)
        assert words_of(shown) <= words_of(done.stdout + done.stderr), words
    assert view(tmp_path / "tutorial.fusescope", "findings")[0]["kind"] == "input"
    assert next(tmp_path.glob("repro-926a*/repro.py")).is_file()
