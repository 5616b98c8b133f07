"""The time limit of a proof, which holds in whatever stage is running."""

import contextlib
import contextvars
import ctypes
import math
import numbers
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ..core import require

RETRY_SECONDS = 0.05  # Python drops an exception that lands in a destructor, so it is raised again

_DEADLINE = contextvars.ContextVar("deadline", default=math.inf)  # a reading of time.monotonic
_WATCHERS = ThreadPoolExecutor(64)  # it reuses idle threads; a new one costs a tenth of a small proof


class OutOfTime(BaseException):
    """The time limit has passed. Like KeyboardInterrupt, it gets past ``except Exception``."""


@contextlib.contextmanager
def at_most(seconds: float | None) -> Iterator[None]:
    """Leave the block at the first ``check_time`` after so many seconds. None sets no limit.

    All the prover's work runs in such a block, so this is also where it meets Python's limit on depth.
    """
    require(
        seconds is None or (isinstance(seconds, numbers.Real) and seconds > 0),
        f"time_limit must be a positive number of seconds or None, not {seconds!r}",
    )
    token = _DEADLINE.set(math.inf if seconds is None else time.monotonic() + seconds)
    try:
        with contextlib.suppress(OutOfTime):
            yield
    except RecursionError:
        raise ValueError("the function is nested too deeply for the prover") from None
    finally:
        _DEADLINE.reset(token)


def check_time() -> None:
    if time.monotonic() > _DEADLINE.get():
        raise OutOfTime


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """For the user's code, which does not call ``check_time``: a second thread raises OutOfTime in it."""
    check_time()
    raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
    thread, finished = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch(seconds: float) -> None:
        while not finished.wait(seconds):
            raise_in_thread(thread, ctypes.py_object(OutOfTime))
            seconds = RETRY_SECONDS

    watcher = _WATCHERS.submit(watch, min(_DEADLINE.get() - time.monotonic(), threading.TIMEOUT_MAX))
    try:
        yield
    finally:
        finished.set()
        if not watcher.cancel():
            watcher.result()
