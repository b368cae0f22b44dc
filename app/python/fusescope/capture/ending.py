"""Ends the script, in a way that nothing can take for the end of its training."""

import contextlib
import ctypes
import fcntl
import os
import signal
import stat
import sys
import termios
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from torch.optim.optimizer import register_optimizer_step_pre_hook

_POLL_S = 0.02
_PIPE_PATIENCE_S = 2.0
# A file that has not grown for this long is taken to be merely open, as a log is.
_WRITER_PAUSE_S = 2.0
# From then on, a file must grow as a checkpoint does.
_SLOW_WRITER_PATIENCE_S = 30.0
_CHECKPOINT_GROWTH_BYTES = 1 << 20
_PR_SET_PDEATHSIG, _PR_GET_PDEATHSIG = 1, 2

Send = Callable[..., None]


class StopScript(SystemExit):
    """Ends the script as sys.exit would: quietly, and with its clean-up."""


def end_script(send: Send, clean_up: bool) -> NoReturn:
    """`send(event, **fields)` writes to the recorder, which must have been sent all else before.

    Without `clean_up` this waits to be killed. The recorder does that, since it can freeze the launcher and
    the other ranks first, and knows when those have sent their data too.
    """
    if clean_up:
        send("notice", message="Waiting for the script to clean up. Ctrl-C kills it.")
        register_optimizer_step_pre_hook(_stop_again)
        raise StopScript
    try:
        _ignore_signals()
        with contextlib.suppress(OSError):
            _let_threads_finish_files(send)
        _flush_output()
        send("awaits_kill")
        while os.path.isdir(os.environ.get("FUSESCOPE_WORKSPACE", "")):
            time.sleep(_POLL_S)
    finally:
        signal.raise_signal(signal.SIGKILL)  # The recorder has gone, or cannot reach this process.
    raise AssertionError


def die_silently_with_parent() -> None:
    """torch.multiprocessing asks for SIGINT when the parent dies, as it does if the recorder is killed."""
    libc, asked = ctypes.CDLL(None), ctypes.c_int()
    if libc.prctl(_PR_GET_PDEATHSIG, ctypes.byref(asked)) == 0 and asked.value:
        libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _stop_again(*_: object) -> None:
    """A script that catches everything would train on."""
    raise StopScript


def _ignore_signals() -> None:
    if threading.current_thread() is threading.main_thread():
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_IGN)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):  # The script may have closed it, or put anything there.
            stream.flush()  # type: ignore[union-attr]
    libc = ctypes.CDLL(None)
    libc.fflush(ctypes.c_void_p.in_dll(libc, "stdout"))
    # A launcher that passes the output on, such as tee, is killed too.
    deadline_s = time.monotonic() + _PIPE_PATIENCE_S
    while any(map(_has_unread_bytes, (1, 2))) and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)


def _has_unread_bytes(descriptor: int) -> bool:
    try:
        is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
        return is_pipe and any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))
    except OSError:
        return False


def _bytes_by_file_being_written() -> dict[str, int]:
    """Files that are appended to lose nothing that they had."""
    sizes = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            status, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
            path = os.readlink(f"/proc/self/fd/{descriptor}")
            is_file = stat.S_ISREG(status.st_mode) and status.st_nlink and not path.startswith("/dev/")
            is_output = any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
            if is_file and not is_output and flags & (os.O_WRONLY | os.O_RDWR) and not flags & os.O_APPEND:
                sizes[path] = status.st_size
    return sizes


def _let_threads_finish_files(send: Send) -> None:
    """Another thread may be half-way through a checkpoint."""
    began_s = grew_s = time.monotonic()
    marks = sizes = _bytes_by_file_being_written()
    while sizes and threading.active_count() > 1 and time.monotonic() - grew_s < _WRITER_PAUSE_S:
        time.sleep(_POLL_S)
        sizes = _bytes_by_file_being_written()
        least_bytes = 1 if time.monotonic() - began_s < _SLOW_WRITER_PATIENCE_S else _CHECKPOINT_GROWTH_BYTES
        for path in [path for path, size in sizes.items() if abs(size - marks.get(path, 0)) >= least_bytes]:
            marks, grew_s = sizes, time.monotonic()
            send("notice", message=f"Waiting for the script to finish writing {path}.")
    for path in sizes:
        send("notice", message=f"The script still has {path} open for writing, so that may be incomplete.")
