"""What guards cost a stock model's step that has CUDA graphs and a fused optimizer.

    python tests/benchmarks/guard_cost.py [llama|bert]

Copies of the model take turns in one process. It needs transformers and a GPU to itself. It exits with 1 if
the guards cost more than 1%.
"""

import copy
import functools
import runpy
import statistics
import sys
import time
from pathlib import Path

import torch

from fusescope.switches.guards.compiling import Compiler
from fusescope.switches.guards.cuda_graphs import CudaGraphs
from fusescope.switches.guards.fused_steps import fuse_steps
from fusescope.switches.guards.guard import Guard
from fusescope.switches.guards.spared_outputs import SparingGraph

SCRIPT = Path(__file__).resolve().parents[1] / "workloads" / "stock_train.py"
BARE = "without guards"
ROUNDS, STEPS_PER_ROUND = 12, 20
MOST_COST = 0.01


def training(kind, script, guard):
    model = copy.deepcopy(script["model"])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=kind == BARE or None)
    if kind == BARE:
        run = torch.compile(model, mode="reduce-overhead")
    elif kind == "guarded, for a script that compiles":
        run = torch.compile(model, backend=CudaGraphs(guard))
    else:
        backend = functools.partial(SparingGraph, compile_graph=CudaGraphs(guard), guard=guard)
        Compiler(guard, backend).compile(run := model)
    if kind != BARE:
        fuse_steps(optimizer, guard)

    def step_s():
        began_s = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            loss = run(script["inputs"], labels=script["labels"]).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        return time.perf_counter() - began_s

    return step_s


def main(name="llama"):
    sys.argv = [str(SCRIPT), name, "--steps", "1"]
    script, guard = runpy.run_path(str(SCRIPT)), Guard("A guard")
    kinds = BARE, "guarded, for a script that compiles", "guarded, for an eager script"
    steps = {kind: training(kind, script, guard) for kind in kinds}
    for step_s in steps.values():
        for _ in range(STEPS_PER_ROUND):
            step_s()
    print("Compiled.", flush=True)
    rounds_s = [
        {kind: statistics.median(step_s() for _ in range(STEPS_PER_ROUND)) for kind, step_s in steps.items()}
        for _ in range(ROUNDS)
    ]
    assert guard.reason_to_stay_aside is None
    costs = {kind: [own[kind] / own[BARE] - 1 for own in rounds_s] for kind in kinds}
    for kind in kinds:
        low, middle, high = statistics.quantiles(costs[kind])
        step_ms = 1e3 * statistics.median(own[kind] for own in rounds_s)
        print(f"{name}, {kind}: {step_ms:.3f} ms, {middle:+.2%} (quartiles {low:+.2%} to {high:+.2%})")
    return int(max(map(statistics.median, costs.values())) > MOST_COST)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
