"""A time limit for a whole call. Sockets offer one only for the silence between two bytes."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")


class TooSlow(Exception):
    pass


def within(seconds: float, call: Callable[[], T]) -> T:
    """What `call` returns or raises. One that is too slow is left to end in the background."""
    results = SimpleQueue[tuple[T] | BaseException]()

    def run() -> None:
        try:
            results.put((call(),))
        except BaseException as error:  # noqa: BLE001
            results.put(error)

    # Not a ThreadPoolExecutor, whose threads would keep the process from exiting.
    threading.Thread(target=run, daemon=True).start()
    try:
        result = results.get(timeout=seconds)
    except Empty:
        raise TooSlow from None
    if isinstance(result, BaseException):
        raise result
    return result[0]
