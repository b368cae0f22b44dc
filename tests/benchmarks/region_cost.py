"""Time to measure one compiled region under both compilers, beside Thunder's helper.

python tests/benchmarks/region_cost.py (needs nvFuser and Thunder)
"""

import contextlib
import statistics
import sys
import time

import thunder
import torch
from thunder.dev_utils.utils import _benchmark_fusion_region_with_nvfuser_and_torch_compile as helper
from thunder.executors.torch_compile import make_compiled

from fusescope.comparing import bench_of

COMPILERS = ["nvfuser", "inductor"]


def rms_norm(x):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def rotary(x):
    low, high = x.chunk(2, dim=-1)
    return x * 0.8 + torch.cat((-high, low), dim=-1) * 0.6


def sum_of_squares(x):
    return (x * x).sum()


def fusion_of(function, shape):
    jitted = thunder.jit(function, nv_store_fusion_inputs=True)
    jitted(torch.randn(shape, device="cuda", dtype=torch.bfloat16))
    return next(symbol for symbol in thunder.last_traces(jitted)[-1].bound_symbols if symbol.sym.is_fusion)


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def our_seconds(fusion):
    """All of it: making the inputs, the check against eager, the three series and the copy baselines."""
    _, bench = bench_of(fusion)
    bench.compile(COMPILERS)
    statuses = [entry["status"] for entry in bench.measure(COMPILERS)["measurements"]]  # Inductor tunes here.
    assert statuses == ["ok", "ok"], statuses
    return statistics.median(seconds(lambda: bench.measure(COMPILERS)) for _ in range(5))


def helper_seconds(fusion):
    inputs = fusion._call_ctx[fusion.sym.name].last_inputs
    make_compiled(fusion.subsymbols, fusion.flat_args, fusion.flat_outs)(*inputs)  # Fills Inductor's cache.

    def run():
        # With nvFuser 0.2.34 or later it raises once all its timing is done.
        with contextlib.suppress(TypeError):
            helper(fusion)

    return seconds(run)


def main():
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    ours, theirs = [], []
    for function, shape in [
        (sum_of_squares, (16, 16)),
        (rms_norm, (8, 1024, 2048)),
        (rotary, (8, 32, 1024, 64)),
    ]:
        fusion = fusion_of(function, shape)
        ours.append(our_seconds(fusion))
        theirs.append(helper_seconds(fusion))
        print(f"{function.__name__:15}{ours[-1]:.3f} s, helper {theirs[-1]:.2f} s", flush=True)
    our_median, factor = statistics.median(ours), statistics.median(theirs) / statistics.median(ours)
    print(f"median {our_median:.3f} s (target 0.25), {factor:.0f} times less than the helper (target 15)")
    return 0 if our_median <= 0.25 and factor >= 15 else 1


if __name__ == "__main__":
    sys.exit(main())
