"""What diverting a script's writes costs, at its start and in the step of PyTorch's imagenet example.

    python tests/benchmarks/divert_cost.py FOLDER [--pairs N] [-- MORE OPTIONS FOR main.py]

FOLDER holds the example as imagenet/main.py, and its data as pictures/. Plain and diverted runs take turns,
and nothing traces either. It exits with 1 if it misses a target.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time

from fusescope import installation

# All that a step does with files: it reads its pictures, and its worker hands two tensors over in shared
# memory.
FILE_WORK = """
import glob, time, torch
open("touched", "w").close()
pictures = glob.glob("pictures/train/*/*")
batch, times_s = torch.ones(64, 3, 224, 224), []
for start in range(0, len(pictures) - 63, 64):
    began = time.perf_counter()
    for picture in pictures[start : start + 64]:
        open(picture, "rb").close()
    batch.clone().share_memory_(), torch.empty(64).share_memory_()
    times_s.append(time.perf_counter() - began)
print("file work", sorted(times_s)[len(times_s) // 2])
import os; os.remove("touched")
"""


def output_lines(arguments, folder, is_diverted):
    """With the time of each. Under -E the agent stays out, and the file says that this is meant."""
    command = [sys.executable, "-E", "-u", *arguments]
    if is_diverted:
        wrapper = f'touch "$FUSESCOPE_WORKSPACE/agent"; exec {shlex.join(command)}'
        command = [installation.COMMAND, "trace", "-o", tempfile.mktemp(), "--", "sh", "-c", wrapper]
    began_s = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            for line in process.stdout:
                yield time.perf_counter() - began_s, line
        finally:
            os.killpg(process.pid, 9)


def start_s(folder, is_diverted):
    lines = output_lines(["-c", "import torch, torchvision; print('started')"], folder, is_diverted)
    return next(at_s for at_s, line in lines if line == "started\n")


def file_work_s(folder, is_diverted):
    lines = list(output_lines(["-c", FILE_WORK], folder, is_diverted))
    return next(float(line.split()[-1]) for _, line in lines if line.startswith("file work"))


def step_s(folder, is_diverted, options, first=16, last=80):
    ends_s = {}
    for at_s, line in output_lines(
        ["imagenet/main.py", "-p", "1", *options, "pictures"], folder, is_diverted
    ):
        if found := re.match(r"Epoch: \[0\]\[ *(\d+)", line):
            ends_s[int(found[1])] = at_s
        if last in ends_s:
            return (ends_s[last] - ends_s[first]) / (last - first)
    raise SystemExit(f"The example ended before step {last}.")


def in_turn(name, measure, pairs):
    times_s = {False: [], True: []}
    for pair in range(pairs):
        for is_diverted in (pair % 2 == 1, pair % 2 == 0):
            times_s[is_diverted].append(measure(is_diverted))
    for is_diverted, own in times_s.items():
        print(
            f"{name}, {'diverted' if is_diverted else 'plain'}: {', '.join(f'{1e3 * s:.2f}' for s in own)} ms"
        )
    return statistics.median(times_s[False]), statistics.median(times_s[True])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pairs", type=int, default=5)
    given, options = parser.parse_known_args()
    options = [word for word in options if word != "--"] or ["-a", "resnet50", "-b", "64", "--gpu", "0"]
    start_s(given.folder, False)
    plain_start_s, diverted_start_s = in_turn("start", lambda own: start_s(given.folder, own), given.pairs)
    plain_work_s, diverted_work_s = in_turn("file work", lambda own: file_work_s(given.folder, own), 1)
    plain_s, diverted_s = in_turn("step", lambda own: step_s(given.folder, own, options), given.pairs)
    print(f"The start takes {diverted_start_s - plain_start_s:+.2f} s (target 0.3).")
    print(f"The step takes {diverted_s / plain_s - 1:+.2%} (target 1%).")
    print(f"Its work on files grows by {(diverted_work_s - plain_work_s) / plain_s:.2%} of the step.")
    sys.exit(diverted_start_s - plain_start_s > 0.3 or diverted_s > 1.01 * plain_s)


if __name__ == "__main__":
    main()
