"""GitHub's rate limits belong to an installation, so all its repositories wait together."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lib.github.connection import Connection, RatePause
from lib.github.errors import RateLimited

_LONGEST_WAIT = 60  # a longer one is left to a later run
_LONGEST_FIRST_LOOK = 5


class RateLimit:
    """Of one installation, of the App's own key, or of a token that was handed to us."""

    def __init__(self, connection: Connection, owner: str = "") -> None:
        """An installation goes by its `owner`."""
        self._connection, self._owner = connection, owner
        self._first_look = threading.Lock()
        self._was_looked_at = threading.Event()

    def reached(self, refusal: RateLimited) -> None:
        pause = RatePause(time.monotonic() + refusal.seconds, refusal.said)
        pauses = self._connection.pauses
        pauses[self._owner] = max(pause, pauses.get(self._owner, pause))

    def wait(self) -> None:
        """Call this before each request. It sits out a short wait, and raises for a long one."""
        pause = self._connection.pauses.get(self._owner)
        if not pause or (seconds := pause.until - time.monotonic()) <= 0:
            return
        if seconds > min(_LONGEST_WAIT, self._connection.seconds_left):
            raise RateLimited(math.ceil(seconds), pause.said)
        self._connection.log.info(f"GitHub asks us to wait {math.ceil(seconds)} s")
        self._connection.sleep(seconds)

    @contextmanager
    def first_goes_alone(self) -> Iterator[None]:
        """Hold other threads back during a run's first look at the installation.

        If the limit is still spent from the last run, one request learns that for all of them.
        """
        if not self._first_look.acquire(blocking=False):
            self._was_looked_at.wait(_LONGEST_FIRST_LOOK)
        try:
            yield
        finally:
            self._was_looked_at.set()
