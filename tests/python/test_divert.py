"""The writes of a command that will be ended early go to a scratch place. These need no torch."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from file_player import make_tree
from support import COMMAND, ROOT, cli, fingerprint, write_script

PLAYER = ROOT / "tests/python/file_player.py"
SEEDS = range(int(os.environ.get("FUSESCOPE_FILE_SEEDS", "40")))
NO_STEP = 3


def diverted(folder, *command, options=(), status=NO_STEP, **variables):
    return cli("trace", *options, "--", *command, cwd=folder, status=status, **variables).stderr


def python(folder, source, **options):
    return diverted(folder, sys.executable, write_script(folder.parent, source), **options)


def compiled(folder, source, *flags):
    program = folder / "program"
    subprocess.run(["g++", *flags, "-o", program, write_script(folder, source, "program.cpp")], check=True)
    return program


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/best.pt").write_text("trained")
    return tmp_path / "project"


def test_random_operations_look_as_they_do_for_real_and_change_nothing(tmp_path):
    for side in ("real", "diverted"):
        for seed in SEEDS:
            make_tree(tmp_path / side / str(seed), seed)
    before = fingerprint(tmp_path / "diverted")
    subprocess.run([sys.executable, PLAYER, "real", "real.log"], cwd=tmp_path, check=True)
    said = diverted(
        tmp_path, sys.executable, PLAYER, "diverted", "seen.log", options=["--keep-writes", "seen.log"]
    )
    real, seen = ((tmp_path / name).read_text().splitlines() for name in ("real.log", "seen.log"))
    for number, (line, other) in enumerate(zip(seen, real, strict=False)):
        assert line == other, (real[max(number - 2, 0) : number], said)
    assert len(seen) == len(real) == 80 * len(SEEDS), said
    assert fingerprint(tmp_path / "diverted") == before


def test_a_huge_file_is_read_and_written_without_being_copied(project):
    with (project / "data.bin").open("wb") as file:
        file.seek(50 << 30)
        file.write(b"middle")
        file.truncate(100 << 30)
    before = fingerprint(project)
    source = """
        import multiprocessing, os, numpy
        data = numpy.memmap("data.bin", mode="r+")
        assert bytes(data[50 << 30 :][:6]) == b"middle"
        worker = multiprocessing.get_context("fork").Process(target=data.__setitem__, args=(70 << 30, 7))
        worker.start(), worker.join()
        data[(50 << 30) + 1] = ord("u")
        with open("data.bin", "r+b") as file:  # As h5py marks a file that it has opened
            file.write(b"header")
        os.rename("data.bin", "moved.bin")
        print(bytes(data[:6]), data[70 << 30], bytes(numpy.fromfile("moved.bin", "u1", 6, offset=50 << 30)))
        print("small" if os.stat("moved.bin").st_blocks * 512 < 20e6 else "copied")
    """
    assert "b'header' 7 b'muddle'\nsmall\n" in python(project, source)
    assert fingerprint(project) == before


def test_cpp_streams_and_spawned_programs_are_diverted(project):
    source = r"""
        #include <fcntl.h>
        #include <spawn.h>
        #include <sys/wait.h>
        #include <filesystem>
        #include <fstream>
        #include <iostream>
        int main() {
          std::filesystem::create_directories("out/old");
          std::filesystem::rename("best.pt", "out/old/best.pt");
          std::ofstream("out/old/best.pt", std::ios::app) << " further";
          posix_spawn_file_actions_t actions;
          posix_spawn_file_actions_init(&actions);
          posix_spawn_file_actions_addopen(&actions, 1, "out/old/best.pt", O_WRONLY | O_APPEND, 0);
          const char* words[] = {"echo", " still", nullptr};
          posix_spawnp(nullptr, "echo", &actions, nullptr, const_cast<char**>(words), nullptr);
          wait(nullptr);
          std::cout << std::ifstream("out/old/best.pt").rdbuf();
          std::cout << std::filesystem::remove_all("out") << std::endl;
        }
    """
    before = fingerprint(project)
    assert "trained further still\n3\n" in diverted(project, compiled(project.parent, source))
    assert fingerprint(project) == before


def test_a_library_that_the_script_builds_is_loaded(project):
    source = """
        import ctypes, os
        open("own.c", "w").write("int answer() { return 42; }")
        os.environ.pop("LD_PRELOAD")
        os.system("cc -shared own.c -o own.so")
        open("helper.py", "w").write("word = 'imported'")
        import sys; sys.path.insert(0, ".")
        import helper
        print(ctypes.CDLL("./own.so").answer(), helper.word)
    """
    assert "42 imported" in python(project, source)
    assert os.listdir(project) == ["best.pt"]


def test_caches_and_kept_paths_stay_real_but_never_the_project(project):
    source = """
        import os, pathlib
        os.environ["HF_HOME"] = os.path.abspath("../hub-home")
        for name in "~/.cache/torch/hub/a ~/.cache/other/a ../hub-home/hub/a ../hub-home/t mine/a a".split():
            path = pathlib.Path(name).expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("new")
        open("draft", "w").write("renamed")
        os.replace("draft", "log.txt")
    """
    home = project.parent / "home"
    home.mkdir()
    options = ["--keep-writes", "mine/", "--keep-writes", "log.txt"]
    python(project, source, options=options, HOME=str(home), TRITON_CACHE_DIR=".", XDG_CACHE_HOME="")
    files = {str(path.relative_to(project.parent)) for path in project.parent.rglob("*") if path.is_file()}
    assert files == {
        "home/.cache/torch/hub/a",
        "hub-home/hub/a",
        "project/best.pt",
        "project/log.txt",
        "project/mine/a",
        "script.py",
    }
    assert (project / "log.txt").read_text() == "renamed"


def test_a_static_program_is_refused_before_it_writes(project):
    program = compiled(project.parent, '#include <cstdio>\nint main() { fopen("best.pt", "w"); }', "-static")
    for command in ([program], ["sh", "-c", f"{program}; exit $?"], ["env", program]):
        assert "linked statically" in diverted(project, *command, status=2)
        assert (project / "best.pt").read_text() == "trained"


def test_a_launcher_that_hands_the_job_to_a_daemon_is_refused(project):
    docker = write_script(project.parent, "#!/bin/sh\necho started", "docker")
    docker.chmod(0o755)
    for command in ([docker, "run"], ["sh", "-c", f"{docker} run"]):
        said = diverted(project, *command, status=2)
        assert "does not run docker" in said
        assert "started" not in said


def as_nobody(folder, command):
    """In a mount namespace, in which folders may also be made small."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode != 0:
        pytest.skip("It takes root to change the user and to mount a small disk.")
    native = shutil.copytree(os.path.dirname(pytest.importorskip("fusescope").__file__), folder / "fusescope")
    setup = f"mount --bind {folder} /mnt && mount -t tmpfs -o size=8m none /mnt/scratch && cd /mnt/project"
    user = "setpriv --reuid=65534 --regid=65534 --clear-groups env TMPDIR=/mnt/scratch"
    (folder / "scratch").mkdir()
    for path in (folder, folder / "project", folder / "project/best.pt", native):
        os.chown(path, 65534, 65534)
    script = (
        f'{setup} && {user} /mnt/fusescope/_native/fusescope trace -- sh -c "{command}"; ls -A /mnt/scratch'
    )
    return subprocess.run(["unshare", "-m", "sh", "-c", script], capture_output=True, text=True)


def test_it_needs_no_root_and_keeps_to_permissions(project):
    command = "echo new > best.pt; cat best.pt; touch /etc/x || echo denied; mkdir -p a/b; chmod 0 a"
    done = as_nobody(project.parent, command)
    assert "new\n" in done.stderr
    assert "denied\n" in done.stderr
    assert (done.stdout, (project / "best.pt").read_text()) == ("", "trained")


def test_a_full_scratch_disk_is_named(project):
    done = as_nobody(project.parent, "head -c 20000000 /dev/zero > best.pt; rm best.pt")
    assert "The scratch disk is full: /mnt/scratch" in done.stderr
    assert (done.stdout, (project / "best.pt").read_text()) == ("", "trained")


@pytest.mark.parametrize("kills_janitor", [False, True])
def test_scratch_space_goes_after_a_kill(project, kills_janitor):
    scratch = project.parent / "scratch with a space"
    scratch.mkdir()
    command = [
        *COMMAND,
        "trace",
        "--",
        "sh",
        "-c",
        "echo new > best.pt; echo x > /dev/shm/x; echo ready; sleep 600",
    ]
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=project, env=variables, stderr=subprocess.PIPE, text=True) as tracer:
        assert tracer.stderr.readline() == "ready\n"
        [name] = os.listdir(scratch)
        if kills_janitor:
            subprocess.run(["pkill", "-KILL", "-P", str(tracer.pid), "janitor"], check=True)
        tracer.send_signal(signal.SIGKILL)
        tracer.wait()
        if kills_janitor:
            time.sleep(0.2)
            assert os.listdir(scratch) == [name]
            diverted(project, "true", TMPDIR=str(scratch))
        tracer.stderr.read()  # The pipe closes when the last of the processes has gone.
    assert os.listdir(scratch) == []
    assert not os.path.exists(f"/dev/shm/{name}")
    assert (project / "best.pt").read_text() == "trained"
