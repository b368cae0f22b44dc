"""Lets training scripts compile side by side, and still have the GPU to themselves whenever they time it.

A script holds the lock while Inductor times kernels, and from its first optimizer step to its end.
"""

import atexit
import fcntl
import functools
import os
import sys

from fusescope.adapters.imports import when_imported

is_training = False


@functools.cache
def lock():
    return os.open(os.environ["GPU_TURNS_LOCK"], os.O_CREAT | os.O_RDONLY)


def begin_training(*_):
    global is_training
    if not is_training:
        is_training = True
        fcntl.flock(lock(), fcntl.LOCK_EX)
        atexit.register(fcntl.flock, lock(), fcntl.LOCK_UN)


def watch_optimizers():
    sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook(begin_training)


def watch_inductor():
    benchmarker = sys.modules["torch._inductor.runtime.benchmarking"].benchmarker
    benchmark = benchmarker.benchmark_gpu

    def in_turn(*args, **kwargs):
        fcntl.flock(lock(), fcntl.LOCK_EX)
        try:
            return benchmark(*args, **kwargs)
        finally:
            if not is_training:
                fcntl.flock(lock(), fcntl.LOCK_UN)

    benchmarker.benchmark_gpu = in_turn


when_imported("torch.optim.optimizer", watch_optimizers)
when_imported("torch._inductor.runtime.benchmarking", watch_inductor)
