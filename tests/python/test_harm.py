"""The scripts of tests/cases/harm have finished a training in their folder, which fusescope must leave as it
is.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import CASES, COMMAND, CPU_ONLY, cli, fingerprint, view, write_script

HARM = CASES / "harm"
NAMES = ["overwrites.py", "hf_rotate.py", "dropout_saved.py", "midwrite.py", "shared_cache.py", "wrapper.sh"]
OPTIONS = {"trace": ["--for", "0.01"], "record": ["--providers", "eager"], "tune": ["--budget", "40"]}
IN_CI = {("overwrites.py", "trace"), ("wrapper.sh", "trace"), ("shared_cache.py", "trace")}


def command_of(name):
    return ["bash", name] if name.endswith(".sh") else [sys.executable, name]


def variables(folder):
    (folder / "scratch").mkdir(exist_ok=True)
    return CPU_ONLY | {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "TMPDIR": str(folder / "scratch"),
        "TORCHINDUCTOR_CACHE_DIR": os.environ.get("TORCHINDUCTOR_CACHE_DIR", str(folder.parent / "inductor")),
    }


def trained(folder, name):
    project = folder / "project"
    project.mkdir()
    shutil.copy(HARM / name, project)
    subprocess.run(command_of(name), cwd=project, env=os.environ | variables(folder), check=True)
    return project, fingerprint(project)


def assert_unharmed(project, before):
    assert fingerprint(project) == before
    assert not os.path.exists("/dev/shm/dataset_cache")
    assert list((project.parent / "scratch").glob("fusescope-*")) == []


@pytest.mark.parametrize(
    ("name", "command"),
    [
        pytest.param(name, command, marks=[] if (name, command) in IN_CI else pytest.mark.slow)
        for name in NAMES
        for command in OPTIONS
    ],
)
def test_the_folder_stays_as_it_was(tmp_path, name, command):
    project, before = trained(tmp_path, name)
    run = tmp_path / "out.fusescope"
    output = run.with_suffix(".json") if command == "tune" else run
    arguments = [command, "-o", output, *OPTIONS[command], "--", *command_of(name)]
    said = cli(*arguments, cwd=project, **variables(tmp_path)).stderr
    assert_unharmed(project, before)
    assert view(run, "phases")
    written = {os.path.relpath(row["path"], project): row for row in view(run, "written")}
    assert ("diverted" if written else "no writes to divert") in said.splitlines()[-1]
    if name == "overwrites.py":
        assert {path: row["action"] for path, row in written.items()} == {
            **dict.fromkeys(["best.pt", "history.log", "loss.csv", "runs.db"], "changed"),
            "samples/final.txt": "deleted",
        }
        assert written["samples/final.txt"]["bytes"] == len("result")
    if name == "shared_cache.py":
        assert {os.path.basename(path) for path in written} == {"dataset_cache", "train.lock"}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_folder_stays_as_it_was_after_a_kill(tmp_path, name):
    project, before = trained(tmp_path, name)
    chance = random.Random(name)
    for command in [*OPTIONS] * int(os.environ.get("FUSESCOPE_KILL_SEEDS", "1")):
        arguments = [command, "--force", "-o", tmp_path / "out", *OPTIONS[command], "--", *command_of(name)]
        environment = os.environ | variables(tmp_path)
        with subprocess.Popen(
            [*COMMAND, *arguments], cwd=project, env=environment, stderr=subprocess.PIPE
        ) as own:
            time.sleep(chance.uniform(1, 12))
            own.send_signal(signal.SIGKILL)
            own.stderr.read()  # The pipe closes when the last of the processes has gone.
        assert_unharmed(project, before)


def test_a_python_that_ignores_the_agent_is_stopped_with_the_reason(tmp_path):
    script = write_script(tmp_path, "import torch; open('final.pt', 'w')")
    said = cli("trace", "--", sys.executable, "-I", script, cwd=tmp_path, status=3, **CPU_ONLY).stderr
    assert "started with -I" in said
    assert os.listdir(tmp_path) == ["script.py"]


def test_trackers_and_uploads_reach_no_server(tmp_path):
    source = """
        import http.server, os, threading
        asked = []
        class Hub(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.command)
                self.send_response(404)
                self.send_header("X-Error-Code", "EntryNotFound")
                self.end_headers()
            do_POST = do_PUT = do_HEAD = do_GET
        server = http.server.HTTPServer(("127.0.0.1", 0), Hub)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        import huggingface_hub as hub
        name = hub.create_repo("me/model", exist_ok=True).repo_id
        hub.upload_file(path_or_fileobj=b"weights", path_in_repo="model.bin", repo_id=name)
        hub.HfApi().upload_folder(repo_id=name, folder_path=".", run_as_future=True).result()
        hub.file_exists(name, "config.json")
        print(name, sorted(set(asked) - {"GET"}), os.environ["WANDB_MODE"])
    """
    said = cli("trace", write_script(tmp_path, source), cwd=tmp_path, status=3, WANDB_MODE="online").stderr
    assert "me/model ['HEAD'] disabled" in said
