"""Runs a script in a fork of a process that has imported torch, which saves seconds in each test."""

import atexit
import functools
import gc
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

import played_graphs
import torch
import torch._inductor.compile_fx
from agents import messages
from support import CPU_ONLY, plan_of
from torch.utils._pytree import tree_flatten_with_path

# Otherwise imports start the GPU's driver, which a fork cannot use.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["fusescope.switches.backend", __name__])


def _leave_out_code_generation():
    """Dynamo and AOTAutograd, whose ways the guards are about, stay. Any output counts as large."""
    from fusescope.switches.guards.spared_outputs import SparingGraph

    SparingGraph.LARGE_BYTES = 0
    aot_eager = torch._dynamo.lookup_backend("aot_eager")
    torch._inductor.compile_fx.compile_fx = lambda graph, inputs, **_: aot_eager(graph, inputs)


def _interpret_triton():
    """Its own functions were made before the variable was set."""
    from triton.runtime import interpreter, jit

    jit.JITFunction.__call__ = lambda own, *args, **kwargs: interpreter.InterpretedFunction(own.fn)(
        *args, **kwargs
    )


def _run(folder, command, settings, generates_code, outputs, variables):
    gc.freeze()  # Otherwise the first collection copies the server's whole heap.
    os.environ.update(variables)
    os.chdir(folder)
    multiprocessing.set_start_method("fork", force=True)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    if not generates_code:
        _leave_out_code_generation()
    if "TRITON_INTERPRET" in variables:
        _interpret_triton()
    if "PLAYS_GRAPHS" in variables:
        played_graphs.install()
    atexit._clear()
    if settings:
        from fusescope.agent.startup import start_agent

        start_agent(settings)
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")
    atexit._run_exitfuncs()  # A fork leaves them out.


def _start(folder, command, settings, generates_code, variables):
    Path(folder).mkdir(exist_ok=True)
    command = [*map(str, command)]
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        arguments = folder, command, settings, generates_code, (stdout.name, stderr.name), variables
        process = _FORKS.Process(target=_run, args=arguments)
        process.start()
        process.join()
        return CompletedProcess(command, process.exitcode, stdout.read(), stderr.read())


def run(folder, *command, plan=None, generates_code=False, **variables):
    """`plan` may be the switches alone."""
    settings = plan and {"plan": plan if "format" in plan else plan_of(plan)}
    done = _start(folder, command, settings, generates_code, variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def _watched(folder, command, task):
    """The agent's messages, by their event. With no command to end it, the script ends itself."""
    spool = Path(tempfile.mkdtemp(dir=folder), "spool")
    spool.mkdir()
    done = _start(folder, command, task | {"spool": str(spool)}, True, CPU_ONLY)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return functools.partial(messages, spool)


def traced(folder, *command, window_s=0, from_step=1):
    """The run, and the problems that the command would add to it."""
    task = {"task": "trace", "steps": None, "script_steps": None, "plan": None}
    task |= {"window_s": window_s, "from_step": from_step}
    sent = _watched(folder, command, task | dict.fromkeys(["eager", "waits_for_turn", "times_graphs"], False))
    return sent("real_step")[0]["runs"][0], [own["problem"] for own in sent("problem")]


def captured(folder, *command, steps=2, regions="fx"):
    """The regions, each with its calls in the last step, and the problems."""
    task = {"task": "capture", "steps": steps, "regions": regions, "reference": None, "times_regions": False}
    sent = _watched(folder, command, task)
    calls = next((own["calls"] for own in reversed(sent("calls"))), {})
    found = [own["region"] | {"calls": calls.get(own["region"]["id"], 0)} for own in sent("region")]
    return found, [own["problem"] for own in sent("problem")]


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
