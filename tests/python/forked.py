"""Runs a script in a fork of a process that has imported torch, which saves seconds in each test."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

import torch
from support import plan_of
from torch.utils._pytree import tree_flatten_with_path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["torch._inductor.compile_fx", "fusescope.switches.backend", __name__])


def _leave_out_code_generation():
    """Dynamo and AOTAutograd, whose ways the guards are about, stay as they are."""
    aot_eager = torch._dynamo.lookup_backend("aot_eager")
    torch._inductor.compile_fx.compile_fx = lambda graph, inputs, **_: aot_eager(graph, inputs)


def _run(folder, command, plan, generates_code, outputs, variables):
    os.environ.update(variables)
    os.chdir(folder)
    multiprocessing.set_start_method("fork", force=True)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    if not generates_code:
        _leave_out_code_generation()
    if plan:
        from fusescope.agent.startup import start_agent

        start_agent({"plan": plan})
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


def run(folder, *command, plan=None, generates_code=False, status=0, **variables):
    """`plan` may be the switches alone."""
    Path(folder).mkdir(exist_ok=True)
    command = [*map(str, command)]
    plan = plan and (plan if "format" in plan else plan_of(plan))
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        outputs = stdout.name, stderr.name
        process = _FORKS.Process(
            target=_run, args=(folder, command, plan, generates_code, outputs, variables)
        )
        process.start()
        process.join()
        done = CompletedProcess(command, process.exitcode, stdout.read(), stderr.read())
    assert done.returncode == status, done.stdout + done.stderr
    return done


def assert_same_files(plain, planned, tolerance):
    """Also in each tensor's device, type and layout, which a later load would take over."""
    assert sorted(os.listdir(plain)) == sorted(os.listdir(planned))
    for path in Path(plain).glob("*.pt"):
        (expected, form), (found, own_form) = (
            tree_flatten_with_path(torch.load(own / path.name)) for own in (plain, planned)
        )
        assert str(form) == str(own_form)
        for (key, wanted), (_, own) in zip(expected, found, strict=True):
            where = f"{path.name}{''.join(map(str, key))}"
            if not torch.is_tensor(wanted):
                assert own == wanted, where
                continue
            torch.testing.assert_close(
                own, wanted, rtol=tolerance, atol=tolerance, msg=lambda text, where=where: f"{where}: {text}"
            )
            assert own.is_contiguous() == wanted.is_contiguous(), where
