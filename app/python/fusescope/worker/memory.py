"""The most memory that one call holds beyond its inputs."""

import itertools
from collections.abc import Callable

import torch


def peak_memory_bytes(device: torch.device, call: Callable[[], object]) -> int | None:
    if device.type == "cuda":
        # cudaMallocAsync does not round sizes up, and counts no requested bytes.
        count = "requested_bytes" if torch.cuda.get_allocator_backend() == "native" else "allocated_bytes"
        before = torch.cuda.memory_stats(device)[f"{count}.all.current"]
        torch.cuda.reset_peak_memory_stats(device)
        call()
        return int(torch.cuda.memory_stats(device)[f"{count}.all.peak"] - before)
    if device.type != "cpu" or torch.autograd._profiler_enabled():
        return None
    # torch reports its CPU allocations only to its profiler.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    events = sorted(
        (e for e in profile.kineto_results.events() if e.name() == "[memory]"), key=lambda e: e.start_ns()
    )
    return int(max(itertools.accumulate((event.nbytes() for event in events), initial=0)))
