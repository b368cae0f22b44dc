"""Tells whether workers would give other batches, by loading some in a process that is thrown away."""

import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import types
from collections.abc import Mapping
from typing import Any

import numpy
import torch

from fusescope import native
from fusescope.adapters import loaders

_PATIENCE_S = 60.0
_DEPTH = 5
_MOST_ITEMS, _MOST_ATTRIBUTES = 8, 256


def _state_of(value: Any, depth: int = _DEPTH) -> Any:
    """Equal unless the value has changed in a way that a short look can see."""
    if isinstance(value, int | float | str | bytes | None):
        return hash(repr(value) if isinstance(value, float) else value)
    if isinstance(value, torch.Tensor):
        return value.is_inference() or value._version
    if depth == 0 or isinstance(value, type | types.ModuleType | types.FunctionType):
        return None
    if isinstance(value, Mapping):
        items = itertools.islice(value.values(), _MOST_ATTRIBUTES)
        return len(value), [_state_of(item, depth - 1) for item in items]
    if isinstance(value, list | tuple | set):
        return len(value), [_state_of(item, depth - 1) for item in itertools.islice(value, _MOST_ITEMS)]
    return _random_state_of(value) or _state_of(getattr(value, "__dict__", None), depth)


def _random_state_of(source: Any) -> Any:
    if isinstance(source, torch.Generator):
        return source.get_state().tolist()
    if isinstance(source, numpy.random.Generator):
        return repr(source.bit_generator.state)
    if isinstance(source, numpy.random.RandomState):
        _, keys, *rest = source.get_state()
        return list(keys), rest
    return source.getstate() if type(source) is random.Random else None


def _snapshot(loader: Any) -> tuple[Any, Any]:
    numpys: Any = numpy.random.get_state()
    chance = (random.getstate(), list(numpys[1]), numpys[2:], _random_state_of(torch.default_generator))
    functions = (type(loader.dataset).__getitem__, loader.collate_fn)
    variables = [_state_of(getattr(function, "__globals__", None), 2) for function in functions]
    return chance, (_state_of(loader.dataset), _state_of(loader.collate_fn), variables)


def _cut_off_descriptors(but: int) -> None:
    """Workers would share the position in an open file, or a connection. So would this process."""
    unusable = os.open("/", os.O_PATH)
    silent = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {but, unusable, silent}:
        os.dup2(silent if descriptor <= 2 else unusable, descriptor)


def _try_loading(loader: Any) -> str | None:
    torch.set_num_threads(1)  # The parent's threads are not here.
    loads = loaders.first_loads(loader, 2)
    loads[0]()  # It may open files that later batches use.
    chance_before, state_before = _snapshot(loader)
    loads[-1]()
    chance, state = _snapshot(loader)
    if chance != chance_before:
        return "loading draws random numbers, and workers would draw others"
    return "loading changes the dataset, and workers would change copies" if state != state_before else None


def why_workers_differ(loader: Any) -> str | None:
    if isinstance(loader.dataset, torch.utils.data.IterableDataset):
        return "each worker would go through the whole of an IterableDataset"
    if multiprocessing.current_process().daemon:
        return "a daemon process cannot start workers"
    receiver, sender = multiprocessing.Pipe(duplex=False)
    pid = os.fork()
    if pid == 0:
        try:
            _cut_off_descriptors(but=sender.fileno())
            sender.send(_try_loading(loader))
        except BaseException as error:
            sender.send(f"loading fails in another process ({native.summary_of(error)})")
        finally:
            os._exit(0)
    sender.close()
    reason: str | None = "loading in another process crashed or hung"
    with receiver, contextlib.suppress(EOFError):
        reason = receiver.recv() if receiver.poll(_PATIENCE_S) else reason
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    return reason
