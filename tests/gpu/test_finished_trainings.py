"""`trace` over finished trainings. FUSESCOPE_PROGRAMS names a folder with nanoGPT and its Shakespeare
data.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, fingerprint, view


def written_by_trace(folder, run, training, more_options):
    subprocess.run([sys.executable, *training], cwd=folder, check=True)
    before = fingerprint(folder)
    cli("trace", "--for", 3, "-o", run, *training, *more_options, cwd=folder)
    assert fingerprint(folder) == before
    assert view(run, "ops", kind="matmul")
    return {(os.path.relpath(row["path"], folder), row["action"]) for row in view(run, "written")}


def test_nanogpt_keeps_its_checkpoint(tmp_path):
    if "FUSESCOPE_PROGRAMS" not in os.environ:
        pytest.skip("needs FUSESCOPE_PROGRAMS")
    training = [
        "train.py",
        "config/train_shakespeare_char.py",
        "--eval_interval=10",
        "--eval_iters=5",
        "--max_iters=40",
    ]
    folder = Path(os.environ["FUSESCOPE_PROGRAMS"])
    written = written_by_trace(folder, tmp_path / "run", training, ["--max_iters=500"])
    assert ("out-shakespeare-char/ckpt.pt", "changed") in written


def test_a_fine_tuning_keeps_its_last_checkpoint(tmp_path):
    pytest.importorskip("peft")
    (tmp_path / "project").mkdir()
    training = [ROOT / "tests/workloads/finetune.py", "--every", "10", "--steps", "20"]
    written = written_by_trace(tmp_path / "project", tmp_path / "run", training, ["--steps", "120"])
    assert ("finetuned/checkpoint-10/adapter_model.safetensors", "created") in written or (
        "finetuned/checkpoint-20/adapter_model.safetensors",
        "changed",
    ) in written
