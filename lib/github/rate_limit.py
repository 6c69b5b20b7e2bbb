"""GitHub's rate limits belong to an installation, so all its repositories wait together."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lib.base.stopping import sleep
from lib.github.connection import Connection, RatePause
from lib.github.errors import RateLimited

_LONGEST_WAIT = 60  # in seconds; if GitHub asks for more, we leave the work to a later run
_LONGEST_FIRST_LOOK = 5


class RateLimit:
    """The rate limit of one installation, of the App's own key, or of a token given to us."""

    def __init__(self, connection: Connection, owner: str = "") -> None:
        """For an installation, `owner` is the account that the App is installed on."""
        self._connection, self._owner = connection, owner
        self.said: dict[str, int] = {}
        """The REST API's `remaining`, `limit` and `reset`, from the last reply that gave them."""
        self._first_look = threading.Lock()
        self._was_looked_at = threading.Event()

    def reached(self, refusal: RateLimited) -> None:
        """Note that GitHub has asked us to wait, so that every thread waits."""
        pause = RatePause(time.monotonic() + refusal.seconds, refusal.said)
        pauses = self._connection.pauses
        pauses[self._owner] = max(pause, pauses.get(self._owner, pause))

    def wait(self) -> None:
        """Call this before each request.

        It sleeps through a short wait, and raises for a long one.
        """
        pause = self._connection.pauses.get(self._owner)
        if not pause or (seconds := pause.until - time.monotonic()) <= 0:
            return
        if seconds > min(_LONGEST_WAIT, self._connection.seconds_left):
            raise RateLimited(math.ceil(seconds), pause.said)
        self._connection.log.info(f"GitHub asks for a pause of {math.ceil(seconds)} s")
        sleep(seconds)

    @contextmanager
    def first_goes_alone(self) -> Iterator[None]:
        """Make other threads wait while the first thread of a run reads from this installation.

        If the rate limit is still used up from the last run, one request finds that out for all.
        """
        if not self._first_look.acquire(blocking=False):
            self._was_looked_at.wait(_LONGEST_FIRST_LOOK)
        try:
            yield
        finally:
            self._was_looked_at.set()
