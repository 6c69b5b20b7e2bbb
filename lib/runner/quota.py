"""Share an installation's hourly requests between looking for work and doing it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from lib.github.rate_limit import RateLimit
from lib.runner.signs import READS

_HOUR = 3600
_VISIT_READS = 12
_HEAD_START = 300
"""We may be this many seconds ahead of an even pace, since a tick spends all at once."""


class Quota:
    """It goes by what GitHub's last reply said, so it also sees what other pods have used."""

    def __init__(self, limit: RateLimit, repos: int, shards: int, interval: timedelta) -> None:
        """`repos` is how many this shard has there, and `interval` the time since the last tick."""
        self._said, self._repos, self._shards = limit.said, repos, shards
        self._ticks_an_hour = _HOUR / min(max(interval.total_seconds(), 60), _HOUR)
        self._reserve: int | None = None
        self._looking, self._counting = 0, threading.Lock()

    @property
    def most_active(self) -> float:
        """A third of the quota lets us look at this many repositories in every tick."""
        if not self._said:
            return self._repos
        return self._said["limit"] / 3 / self._shards / self._ticks_an_hour / (READS - 1)

    @contextmanager
    def look(self, can_wait: bool) -> Iterator[bool]:
        """Yield whether a look at one repository can be afforded."""
        with self._counting:
            is_affordable = self._can_afford(can_wait)
            self._looking += is_affordable
        try:
            yield is_affordable
        finally:
            with self._counting:
                self._looking -= is_affordable

    def _can_afford(self, can_wait: bool) -> bool:
        said = dict(self._said)
        seconds = said.get("reset", 0) - time.time()
        # A quota that is used up refuses the look itself, and that is reported as a failure.
        if seconds <= 0 or not said["remaining"]:
            return True
        if self._reserve is None:  # this much is kept for the work that the looks find
            self._reserve = min(said["limit"] // 10, said["remaining"] // 3)
        spare = said["remaining"] - self._reserve - self._looking * _VISIT_READS
        if spare <= 0 or not can_wait:
            return spare > 0
        for_all = self._repos * self._shards * (READS * self._ticks_an_hour + _VISIT_READS)
        even_pace = (said["limit"] - self._reserve) * (min(seconds, _HOUR) - _HEAD_START) / _HOUR
        return spare >= min(for_all * seconds / _HOUR, even_pace)
