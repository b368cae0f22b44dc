"""Follows each program's first finding by hand, and compares what that wins with its price.

    python tests/benchmarks/first_advice.py FOLDER [--for SECONDS] [NAME...]

FOLDER and the names are those of job_peer.py, and the plain runs write there. It needs a GPU to itself, and
exits with 1 unless each remedy wins 70% to 130% of its price, over the steps that were watched.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from job_peer import PROGRAMS

import fusescope
from fusescope import installation

LEAST_RATIO, MOST_RATIO = 0.7, 1.3
# After a longer trace, its own mean stands for the plain program's, so that a program takes under a minute.
LONGEST_TRACE_S = 28
LONGEST_RUN_S = 120


class Change(NamedTuple):
    words: str = ""  # Added to the command
    old: str = ""  # And replaced in the source
    new: str = ""


def after(line, added):
    return Change(old=line, new=line + added)


CLOCK = """
import json, os, runpy, signal, sys, time
output, steps, ends_s = sys.argv[1], int(sys.argv[2]), []
def tick():
    ends_s.append(time.perf_counter())
    if len(ends_s) == steps:
        with open(output, "w") as file:
            json.dump(ends_s, file)
        os.killpg(0, signal.SIGKILL)
sys.path[0], sys.argv = sys.argv[3], sys.argv[4:]
runpy.run_path(sys.argv[0], {"tick": tick}, "__main__")
"""
TICK_FOR_EACH_TOKEN = """
stops = transformers.StoppingCriteriaList.__call__
transformers.StoppingCriteriaList.__call__ = lambda *args, **kwargs: (stops(*args, **kwargs), tick())[0]
"""
# Where each program's step ends
TICKS = {
    "nanoGPT": after("    scaler.step(optimizer)", "; tick()"),
    "dcgan": after("        optimizerG.step()", "; tick()"),
    "imagenet": after("        optimizer.step()", "; tick()"),
    "words": after("        total_loss += loss.item()", "; tick()"),
    "finetune": after("self.ends.append(time.perf_counter())", "; tick()"),
    "generate": after("torch.manual_seed(0)", TICK_FOR_EACH_TOKEN),
}

GRAPHED_RNN = """
class Flat(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = model
    def forward(self, data, first, second):
        output, hidden = self.model(data, (first, second))
        return output, *hidden
graphed = torch.cuda.make_graphed_callables(
    Flat(), (train_data[: args.bptt].clone(), *model.init_hidden(args.batch_size))
)
def call_graphed(data, hidden):
    if len(data) != args.bptt:
        return model(data, hidden)
    output, *hidden = graphed(data, *hidden)
    return output, tuple(hidden)
"""
GRAPHED_GAN = """
def use_graphs(net, *shape):
    plain, sample = net.forward, torch.randn(opt.batchSize, *shape, device=device, requires_grad=net is netD)
    graphed = torch.cuda.make_graphed_callables(net, (sample,)).forward
    net.forward = lambda x: (graphed if len(x) == opt.batchSize else plain)(x)
    for weight in net.parameters():  # Gradients accumulate over several replays.
        weight.grad = torch.zeros_like(weight)
    net.zero_grad = lambda: torch._foreach_zero_([weight.grad for weight in net.parameters()])
use_graphs(netG, nz, 1, 1), use_graphs(netD, nc, opt.imageSize, opt.imageSize)
"""
WITHOUT_CUDNN = [after("gpu = torch.cuda.is_available()", "; torch.backends.cuda.enable_cudnn_sdp(False)")]
WORKERS = [Change(f"--workers {max(1, len(os.sched_getaffinity(0)) * 3 // 4)}")]
# By the finding's kind and switch
REMEDIES = {
    "nanoGPT": {
        ("evaluation", None): [Change("--eval_interval=1000000")],
        ("launch", "cuda graphs"): [after("model = torch.compile(model", ', mode="reduce-overhead"')],
    },
    "dcgan": {
        ("launch", "cuda graphs"): [after("criterion = nn.BCELoss()", GRAPHED_GAN)],
        ("host code", None): [after("if i % 100 == 0", " and epoch % 1000 == 0")],
        ("checkpoint", None): [after("criterion = nn.BCELoss()", "; torch.save = lambda *_: None")],
        ("input", None): [after("num_workers=int(opt.workers)", ", persistent_workers=True")],
        ("input", "loader workers"): WORKERS,
    },
    "imagenet": {
        ("input", "loader workers"): WORKERS,
        ("input", None): [after("sampler=train_sampler", ", persistent_workers=True")],
    },
    "words": {
        ("launch", "cuda graphs"): [
            after("criterion = nn.NLLLoss()", GRAPHED_RNN),
            Change(
                old="model(data, hidden)\n        loss =", new="call_graphed(data, hidden)\n        loss ="
            ),
        ]
    },
    "finetune": {
        ("shapes", "attention backend"): WITHOUT_CUDNN,
        ("evaluation", None): [Change("--every 1000000")],
    },
    "generate": {
        ("shapes", "attention backend"): WITHOUT_CUDNN,
        ("launch", "cuda graphs"): [Change("--by-hand")],
    },
}


def changed_source(script, changes):
    source = script.read_text()
    for change in changes:
        if change.old and source.count(change.old) != 1:
            raise RuntimeError(f"{script} does not have `{change.old}` exactly once")
        source = source.replace(change.old, change.new) if change.old else source
    return source


def with_empty_cache(scratch):
    """cuDNN keeps the kernels that it compiles, so a later run would have less to do for each shape."""
    return os.environ | {"CUDA_CACHE_PATH": tempfile.mkdtemp(dir=scratch)}


def mean_step_us(words, changes, job, folder, scratch):
    """Of the plain program, over the job's steps. A prompt's call takes time, but is no step."""
    counts = {row["activity"]: round(row["count"] or 0) for row in job}
    steps = counts.get("train") or counts["decode"]
    before = job[0]["first_step"] - 1
    script, copy, output = Path(folder, words[0]), Path(scratch, "program.py"), Path(scratch, "ends.json")
    output.unlink(missing_ok=True)
    copy.write_text(changed_source(script, changes))
    clock = [sys.executable, "-c", CLOCK, output, str(before + steps + counts.get("prefill", 0))]
    done = subprocess.run(
        [
            *clock,
            script.resolve().parent,
            copy,
            *words[1:],
            *(word for own in changes for word in own.words.split()),
        ],
        cwd=folder,
        env=with_empty_cache(scratch),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,  # It ends itself, together with its workers.
        timeout=LONGEST_RUN_S,
    )
    if not output.exists():
        raise RuntimeError(f"the plain program ended early: {done.stderr[-1500:]}")
    ends_s = json.loads(output.read_text())
    return 1e6 * (ends_s[-1] - ends_s[before - 1]) / steps


def ratio_of(name, words, given, scratch):
    run, began_s = Path(given.keep or scratch, f"{name}.fusescope").absolute(), time.monotonic()
    trace = [installation.COMMAND, "trace", "--force", "--for", str(given.window_s), "-o", run]
    done = subprocess.run(
        [*trace, "--", sys.executable, *words],
        cwd=given.folder,
        env=with_empty_cache(scratch),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"the trace failed: {done.stderr[-1500:]}")
    is_long = time.monotonic() - began_s > LONGEST_TRACE_S
    (first, *others), job = (fusescope.open(run).view(view) for view in ("findings", "job"))
    print(f"{name}: {first['kind']} at {first['source']}. {first['finding']} {first['advice']}")
    print("  Then:", ", ".join(f"{own['kind']} {own['worth_us'] or 0:.0f} us" for own in others), flush=True)
    remedy = REMEDIES[name].get((first["kind"], first["switch"]))
    if remedy is None or first["worth_us"] is None:
        raise RuntimeError("no remedy is written for that finding")
    traced_us = job[0]["mean_step_us"]
    before_us = traced_us if is_long else mean_step_us(words, [TICKS[name]], job, given.folder, scratch)
    after_us = mean_step_us(words, [TICKS[name], *remedy], job, given.folder, scratch)
    ratio = (before_us - after_us) / first["worth_us"]
    print(f"  Steps {job[0]['first_step']} to {job[0]['last_step']}: traced {traced_us:.0f} us, ", end="")
    print(f"plain {'not run' if is_long else f'{before_us:.0f} us'}, mended {after_us:.0f} us")
    print(f"  It won {before_us - after_us:.0f} us of {first['worth_us']:.0f}: {ratio:.0%}", flush=True)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--for", dest="window_s", type=float, default=9)
    parser.add_argument("--keep", help="a folder for the runs")
    parser.add_argument("names", nargs="*", help="each may be followed by a colon and other arguments")
    given, are_right = parser.parse_intermixed_args(), True
    if given.keep:
        Path(given.keep).mkdir(parents=True, exist_ok=True)
    for name, _, others in (own.partition(":") for own in given.names or PROGRAMS):
        words = [PROGRAMS[name].split()[0], *others.split()] if others else PROGRAMS[name].split()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                are_right &= LEAST_RATIO <= ratio_of(name, words, given, scratch) <= MOST_RATIO
            except (RuntimeError, ValueError, subprocess.TimeoutExpired) as error:
                print(f"{name}: {error}", flush=True)
                are_right = False
    sys.exit(not are_right)


if __name__ == "__main__":
    main()
