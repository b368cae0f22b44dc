"""Runs a training script without fusescope, and prints its step. Other benchmarks compare with it.

    python tests/benchmarks/step_peer.py FIRST LAST [--profile] SCRIPT [ARGS...]

It waits for the GPU after step FIRST and after step LAST, and divides. With --profile, those steps run under
torch.profiler with shapes and stacks, and it also prints how long the GPU was busy.
"""

import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"


def command_of(workload):
    script, *arguments = workload.split()
    return [str(WORKLOADS / script), *arguments]


def plain(workload, first=10, last=29, profile=False, **options):
    """`steady_s` is the time from the start of Python to the end of step `first`."""
    command = [
        sys.executable,
        __file__,
        str(first),
        str(last),
        *["--profile"] * profile,
        *command_of(workload),
    ]
    began_s = time.time()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout
    figures = json.loads(re.search(r"^peer (.*)", output, re.MULTILINE)[1])
    return figures | {"steady_s": figures["steady_at_s"] - began_s}


def traced(workload, folder=None):
    """The views of `fusescope trace`, and its `wall_s`."""
    command = [sys.executable, "-m", "fusescope"]
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(folder or scratch) / (re.sub(r"\W+", "-", workload) + ".fusescope")
        began_s = time.time()
        done = subprocess.run(
            [*command, "trace", "--for", "0", "--force", "-o", run, *command_of(workload)],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return {"wall_s": time.time() - began_s} | {
            view: json.loads(
                subprocess.check_output(
                    [*command, "show", run, view, "--format", "json"], stderr=subprocess.DEVNULL
                )
            )
            for view in ("phases", "ops", "ranks", "findings")
        }


def compile_under_thunder():
    """The script's own call of torch.compile, which is the first, gets thunderfx's back end."""
    import torch
    from thunder.dynamo import ThunderCompiler

    from fusescope.adapters.thunder_autocast import mend_thunders_autocast

    def compile_once(model):
        torch.compile = real_compile
        return real_compile(model, backend=ThunderCompiler(fusion_type="dataflow"))

    mend_thunders_autocast()  # Without it, a script under autocast fails.
    real_compile, torch.compile = torch.compile, compile_once


def main(first, last, *command):
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    profiler = (
        torch.profiler.profile(record_shapes=True, with_stack=True) if command[0] == "--profile" else None
    )
    ends_s = []

    def step_ended(*_):
        is_edge = len(ends_s) + 1 in (first, last)
        if len(ends_s) + 1 == first and profiler:
            profiler.start()
        if is_edge and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        ends_s.append(time.time())
        if len(ends_s) < last:
            return
        steps = last - first
        figures = {
            "step_us": 1e6 * (ends_s[-1] - ends_s[first - 1]) / steps,
            "steady_at_s": ends_s[first - 1],
        }
        if profiler:
            profiler.stop()
            kernels = [
                own
                for own in profiler.events()
                if own.device_type.name == "CUDA" and not own.is_user_annotation
            ]
            figures["busy_us"] = sum(kernel.device_time for kernel in kernels) / steps
        print("peer", json.dumps(figures), flush=True)
        for child in torch.multiprocessing.active_children():
            child.kill()
        os._exit(0)

    if "STEP_PEER_THUNDER" in os.environ:
        compile_under_thunder()
    register_optimizer_step_post_hook(step_ended)
    sys.argv = list(command[bool(profiler) :])
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
