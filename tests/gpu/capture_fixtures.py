"""Writes the CUPTI fixtures of tests/data.

ninja -C build trace_dump && python tests/gpu/capture_fixtures.py build/bin/libtrace_dump.so tests/data
"""

import ctypes
import sys

import torch
from spin import spinner


def capture(library, path, calls):
    for call in calls:
        call()
    library.trace_start()
    for call in calls:
        library.trace_begin_span()
        call()
        library.trace_end_span()
        torch.ones(8, device="cuda")  # Belongs to no span.
    library.trace_save(path.encode())


def main():
    library, folder = ctypes.CDLL(sys.argv[1]), sys.argv[2]
    x = torch.rand(1 << 20, device="cuda")
    y = torch.empty_like(x)
    leaf = x.clone().requires_grad_()
    graph = torch.cuda.CUDAGraph()
    spin = spinner(100)
    x.sin().exp().neg()
    with torch.cuda.graph(graph):
        x.sin().exp().neg()

    # tests/core/activity_test.cpp knows these by position.
    calls = [
        spin,
        lambda: (x.sin(), y.copy_(x), x.sum()),
        lambda: torch.autograd.grad(leaf.sin(), leaf, y),
        graph.replay,
        lambda: x.view(-1),
    ]
    capture(library, f"{folder}/cupti_trace.json", calls)
    with torch.profiler.profile():
        x.sin()
    capture(library, f"{folder}/cupti_trace_after_profiler.json", [spin])


if __name__ == "__main__":
    main()
