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

from fusescope.watch.events import Listener
from fusescope.watch.steps import StepEnd

_POLL_S = 0.02
_PIPE_PATIENCE_S = 2.0
_PR_SET_PDEATHSIG, _PR_GET_PDEATHSIG = 1, 2

Send = Callable[..., None]


def end_script(send: Send) -> NoReturn:
    """`send(event, **fields)` writes to the recorder, which must have been sent all else before.

    This waits to be killed. The recorder does that, since it can freeze the launcher and
    the other ranks first, and knows when those have sent their data too.
    """
    try:
        _ignore_signals()
        _flush_output()
        send("awaits_kill")
        while os.path.isdir(os.environ.get("FUSESCOPE_WORKSPACE", "")):
            time.sleep(_POLL_S)
    finally:
        signal.raise_signal(signal.SIGKILL)  # The recorder has gone, or cannot reach this process.
    raise AssertionError


class DyingSilently(Listener):
    """torch.multiprocessing asks for SIGINT when the parent dies, as it does if the recorder is killed."""

    _has_looked = False

    def round_ends(self) -> None:
        if not self._has_looked:
            self._has_looked = True
            libc, asked = ctypes.CDLL(None), ctypes.c_int()
            if libc.prctl(_PR_GET_PDEATHSIG, ctypes.byref(asked)) == 0 and asked.value:
                libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))

    def step_ends(self, _: StepEnd) -> None:
        self.round_ends()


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
