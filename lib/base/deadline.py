"""A time limit for a whole call. A socket's time-out limits only the wait between two bytes."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from lib.base.stopping import raise_if_stopping, short_waits

T = TypeVar("T")


class TooSlow(Exception):
    """The call did not end within its time limit."""


def within(seconds: float, call: Callable[[], T]) -> T:
    """Run `call` and return its result, or raise TooSlow after `seconds`.

    An error of the call is raised here. A call that is too slow goes on in the background until it
    ends.
    """
    results = SimpleQueue[tuple[T] | BaseException]()

    def run() -> None:
        try:
            results.put((call(),))
        except BaseException as error:  # noqa: BLE001
            results.put(error)

    raise_if_stopping()
    # We avoid ThreadPoolExecutor, because its threads would keep the process from exiting.
    threading.Thread(target=run, daemon=True).start()
    for short in short_waits(seconds):
        with suppress(Empty):
            result = results.get(timeout=short)
            break
    else:
        raise TooSlow
    if isinstance(result, BaseException):
        raise result
    return result[0]
