"""Stop every thread of the process. A signal reaches only the main one."""

import threading
import time
from collections.abc import Iterator

from lib.base.errors import Stopped

_POLL_SECONDS = 0.2
_stopping = threading.Event()


def stop_other_threads() -> None:
    """From now on each of them raises Stopped wherever it waits. Call this only on the way out."""
    _stopping.set()


def raise_if_stopping() -> None:
    if _stopping.is_set() and threading.current_thread() is not threading.main_thread():
        raise Stopped


def short_waits(seconds: float) -> Iterator[float]:
    """Split a wait into short ones, and raise Stopped between two of them if we are to stop."""
    ends = time.monotonic() + seconds
    while True:
        raise_if_stopping()
        if (left := ends - time.monotonic()) <= 0:
            return
        yield min(left, _POLL_SECONDS)


def sleep(seconds: float) -> None:
    for short in short_waits(seconds):
        time.sleep(short)
