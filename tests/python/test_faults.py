"""Bad input, and providers that misbehave."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLE, TWO_REGIONS, cli, record, view, write_script

import fusescope

# Workers inherit the script's environment, so this takes Inductor's place in them.
FAULTY_INDUCTOR = """
    import os, sys, time
    if "fusescope.worker" in " ".join(sys.orig_argv):
        import torch._inductor

        def compile(module, *args, **kwargs):
            if "aten.sin" in module.code:
                os.abort()
            if "aten.tan" in module.code:
                raise RuntimeError("no lowering")
            if "aten.cos" in module.code:
                return lambda *inputs: time.sleep(600)
            if "aten.exp" in module.code:
                return lambda *inputs: [output * 1.01 for output in module(*inputs)]
            return module

        torch._inductor.compile = compile
"""


def last_line(done):
    assert "Traceback" not in done.stderr.splitlines()[-1]
    assert done.stdout == ""
    return done.stderr.splitlines()[-1]


@pytest.mark.slow
def test_each_fault_costs_one_row(tmp_path):
    write_script(tmp_path, FAULTY_INDUCTOR, "sitecustomize.py")
    source = """
        import torch
        torch.compile(lambda x: (x.sin(), x.cos(), x.tan(), x.exp(), x.neg()))(torch.rand(64))
    """
    script = write_script(tmp_path, source)
    run = record(tmp_path, "--timeout", "20", script, PYTHONPATH=str(tmp_path))
    ops = {row["region"]: row["ops"][0] for row in view(run)}
    statuses = {ops[row["region"]]: row["status"] for row in view(run, "timings", provider="inductor")}
    assert statuses["sin"].startswith("crashed with signal 6")
    assert statuses["cos"].startswith("hung: no progress for 20 s")
    assert statuses["tan"] == "failed to compile: RuntimeError: no lowering"
    assert statuses["exp"] == "wrong values: 64 of 64 values in result 0 differ from eager's"
    assert statuses["neg"] == "ok"
    assert [row["status"] for row in view(run, "timings", provider="eager", cache="cold")] == ["ok"] * 5
    assert [row["ops"] for row in view(run) if row["verdict"]] == [["neg"]]
    assert len(view(run, "problems", severity="error")) == 4


@pytest.mark.slow
def test_a_capture_starts_again_without_a_region_that_has_faulted(tmp_path):
    source = """
        import time, torch
        from fusescope.watch.hooks import Watch
        model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU())
        sessions = [own._session for own in Watch.of_this_process()._listeners if hasattr(own, "_capture")]
        if sessions and sessions[0].faulting != ["a1"]:
            sessions[0].spool.send("faulted", digest="a1", cause="an illegal address", error="its definition")
            time.sleep(600)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(40):
            model(torch.ones(8, 64)).sum().backward()
            optimizer.step()
    """
    run = tmp_path / "run"
    done = cli("record", "--providers", "eager", "-o", run, write_script(tmp_path, source))
    assert done.stderr.count("real step first") == 1
    [problem] = view(run, "problems", kind="nvfuser failed")
    assert "(an illegal address)" in problem["message"]
    assert view(run, "phases")
    assert {row["provider"] for row in view(run, "steps")} == {"eager", "inductor"}
    assert {row["status"] for row in view(run, "timings")} == {"ok"}


@pytest.mark.all_cores
@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="this kernel keeps no wait times")
def test_a_busy_machine_is_noticed():
    spin = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    rivals = [subprocess.Popen(spin, stdout=subprocess.PIPE) for _ in range(3 * len(os.sched_getaffinity(0)))]
    try:
        for rival in rivals:
            rival.stdout.readline()
        result = fusescope.benchmark(lambda: sum(range(100_000)), device="cpu")
    finally:
        for rival in rivals:
            rival.kill()
            rival.communicate()
    assert "busy machine" in [row["kind"] for row in result.problems]


@pytest.mark.slow
def test_an_untested_torch_gets_a_warning_and_no_traceback(tmp_path):
    source = """
        import os
        from fusescope.adapters.imports import when_imported

        def disguise():
            import torch
            torch.__version__ = "3.0.0"
            if "BROKEN" in os.environ:
                del torch._TorchCompileWrapper

        when_imported("torch._dynamo", disguise)
    """
    write_script(tmp_path, source, "sitecustomize.py")
    broken = cli("record", TWO_REGIONS, cwd=tmp_path, status=3, PYTHONPATH=str(tmp_path), BROKEN="1").stderr
    assert "torch 3.0.0 is untested" in broken
    assert "Traceback" not in broken
    run = record(tmp_path, "--providers", "eager", TWO_REGIONS, PYTHONPATH=str(tmp_path))
    assert view(run, "problems", kind="untested torch")
    assert view(run, "timings", status="ok")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "import torch\ntorch.nn.Tanh()(torch.rand(2))\nraise KeyError('typo')",
            "failed with exit status 1",
        ),
        ("print('hello')", "did no tensor work"),
        ("import torch\ntorch.rand(3).sin()", "fusescope.record(fn, *args)"),
    ],
)
def test_a_script_that_gives_nothing_leaves_the_old_run_alone(tmp_path, source, message):
    old = tmp_path / "script.fusescope"
    old.write_text("an old run")
    done = cli("record", "--force", write_script(tmp_path, source), cwd=tmp_path, status=3)
    assert message in last_line(done)
    assert old.read_text() == "an old run"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["record", "missing.py"], "missing.py is missing"),
        (["record", "no-such-command"], "Cannot run 'no-such-command'"),
        (["record", "-o", SAMPLE, TWO_REGIONS], "--force"),
        (["record", "-o", "no/folder/run.fusescope", TWO_REGIONS], "folder is missing"),
        (["record", "--providers", "eager,xla", TWO_REGIONS], "nvfuser, inductor"),
        (["record", "--steps", "0", TWO_REGIONS], "--help"),
        (["record", "--step", "3", TWO_REGIONS], "--help"),
        (["record"], "--help"),
        (["record", "--resume"], "no run run.fusescope to resume"),
        (["show", TWO_REGIONS], "is not a fusescope run"),
        (["show", "missing.fusescope"], "does not exist"),
        (["show", SAMPLE, "nope"], "The views are regions"),
        (["report", TWO_REGIONS], "is not a fusescope run"),
        (["gui", TWO_REGIONS, "--screenshot", "window.png"], "is not a fusescope run"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(tmp_path, args, message):
    assert message in last_line(cli(*args, cwd=tmp_path, status=2))
    assert list(tmp_path.iterdir()) == []
