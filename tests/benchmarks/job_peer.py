"""The mean and the typical step of `trace`, against those of the plain program over the same steps.

    python tests/benchmarks/job_peer.py FOLDER [--pairs N] [--for SECONDS] [--keep FOLDER] [NAME...]

FOLDER holds nanoGPT's train.py and PyTorch's examples, with their data. The plain runs write there. Plain and
traced runs take turns. It needs a GPU to itself, and exits with 1 if a figure is off by more than 5%.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import fusescope
from fusescope import installation

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
PROGRAMS = {
    "nanoGPT": "train.py config/train_shakespeare_char.py",
    "dcgan": "dcgan/main.py --dataset fake --accel --niter 200",
    "imagenet": "imagenet/main.py -a resnet50 -b 64 --gpu 0 pictures",
    "words": "word_language_model/main.py --accel --data words",
    "finetune": f"{WORKLOADS}/finetune.py",
    "generate": f"{WORKLOADS}/generate.py",
}
MOST_ERROR = 0.05
WARM_UP_STEPS = 250

# Notes when the last optimizer steps. For a program that has none, it notes when its model is called.
# With CLOCK_TURN_STEPS, it stops its process group after its fourth step, and then after each so many.
CLOCK = """
import json, os, runpy, signal, sys, time, torch
from torch.optim.optimizer import register_optimizer_step_post_hook
output, last_step, has_optimizer = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
times_s, optimizers, too_early, pauses_s = [], {}, [], [0]
turn_steps = int(os.environ.get("CLOCK_TURN_STEPS", 0))
def note():
    if turn_steps and len(times_s) % turn_steps == 3:
        if torch.cuda.is_initialized(): torch.cuda.synchronize()
        began_s = time.perf_counter()
        os.killpg(0, signal.SIGSTOP)
        pauses_s[0] += time.perf_counter() - began_s
    times_s.append(time.perf_counter() - pauses_s[0])
    if len(times_s) > last_step:
        json.dump(times_s, open(output, "w"))
        os._exit(0)
def stepped(optimizer, *_):
    if optimizers.setdefault(id(optimizer), len(optimizers)) == len(optimizers) - 1:
        if len(optimizers) > 1 and not too_early:
            too_early.append(times_s.pop())
        note()
def find_model(model, _):
    if next(model.parameters(), None) is not None:
        search.remove()
        trains, call = torch.is_grad_enabled(), type(model).__call__
        def noted(*args, **kwargs):  # On its class, since the program may pickle the model
            if torch.is_grad_enabled() or not trains: note()
            return call(*args, **kwargs)
        type(model).__call__ = noted
if has_optimizer:
    register_optimizer_step_post_hook(stepped)
else:
    search = torch.nn.modules.module.register_module_forward_pre_hook(find_model)
sys.argv = sys.argv[4:]
sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    json.dump(times_s, open(output, "w"))
"""


def errors_of(name, words, given, scratch):
    run, clock = Path(given.keep or scratch, f"{name}.fusescope"), Path(scratch, "clock.json")
    quiet = {"cwd": given.folder, "check": True, "stdout": subprocess.DEVNULL}
    has_optimizer = str(name not in ("words", "generate"))
    if not clock.exists():  # The first run fills the caches of compilers and of cuDNN.
        subprocess.run(
            [sys.executable, "-c", CLOCK, clock, str(WARM_UP_STEPS), has_optimizer, *words], **quiet
        )
    options = ["--for", given.window_s, "--force", "-o", run]
    subprocess.run([installation.COMMAND, "trace", *options, "--", sys.executable, *words], **quiet)
    rows = fusescope.open(run).view("job")
    job = rows[0]
    subprocess.run(
        [sys.executable, "-c", CLOCK, clock, str(job["last_step"]), has_optimizer, *words], **quiet
    )
    ends_s = json.loads(clock.read_text())[job["first_step"] - 2 : job["last_step"]]
    steps_us = [1e6 * (end - start) for start, end in itertools.pairwise(ends_s)]
    prefills = sum(row["count"] for row in rows if row["activity"] == "prefill")
    plain_us = sum(steps_us) / (len(steps_us) - prefills), statistics.median(steps_us)
    traced_us = job["mean_step_us"], job["step_us"]
    print(f"{name}: mean {traced_us[0]:.0f} us for {plain_us[0]:.0f}, ", end="")
    print(f"typical {traced_us[1]:.0f} for {plain_us[1]:.0f}, over {len(steps_us)} steps")
    return [traced / plain - 1 for traced, plain in zip(traced_us, plain_us, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--for", dest="window_s", default="30")
    parser.add_argument("--keep", type=os.path.abspath, help="a folder for the runs")
    parser.add_argument("names", nargs="*", help="each may be followed by a colon and other arguments")
    given, worst = parser.parse_intermixed_args(), 0
    for name, _, others in (own.partition(":") for own in given.names or PROGRAMS):
        words = [PROGRAMS[name].split()[0], *others.split()] if others else PROGRAMS[name].split()
        with tempfile.TemporaryDirectory() as scratch:
            pairs = [errors_of(name, words, given, scratch) for _ in range(given.pairs)]
        mean, typical = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}: the mean is off by {mean:+.1%}, and the typical step by {typical:+.1%}", flush=True)
        worst = max(worst, abs(mean), abs(typical))
    sys.exit(worst > MOST_ERROR)


if __name__ == "__main__":
    main()
