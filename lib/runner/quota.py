"""Share an installation's hourly requests between looking for work and doing it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from enum import Enum, auto

from lib.github.rate_limit import RateLimit

_HOUR = 3600
_JUST_RENEWED = 3480
"""With this many seconds to go, the quota was renewed within the last two minutes."""
# What a look costs: at worst, on average where things happen, and in an hour where nothing does.
_FULL_VISIT, _ACTIVE_LOOK, _QUIET_HOUR = 12, 4, 5


class Need(Enum):
    """How much a look matters. Each kind leaves enough of the quota for those above it."""

    ACTIVE = auto()
    OVERDUE = auto()
    CAN_WAIT = auto()


class Quota:
    """It goes by what GitHub's last reply said, so it also sees what other pods have used."""

    def __init__(
        self, limit: RateLimit, repos: int, active: int, shards: int, interval: timedelta
    ) -> None:
        """`repos` and `active` count this shard's, and `interval` is the time between two ticks."""
        self._said, self._repos, self._active, self._shards = limit.said, repos, active, shards
        ticks_an_hour = _HOUR / min(max(interval.total_seconds(), 60), _HOUR)
        self._active_hour = ticks_an_hour * _ACTIVE_LOOK * shards
        self._at_the_start = 0
        self._looking, self._counting = 0, threading.Lock()

    @property
    def most_active(self) -> float:
        """Half of the quota lets us look at this many repositories in every tick."""
        return self._said["limit"] / 2 / self._active_hour if self._said else self._repos

    @contextmanager
    def look(self, need: Need) -> Iterator[bool]:
        """Yield whether a look at one repository can be afforded."""
        with self._counting:
            is_affordable = self._can_afford(need)
            self._looking += is_affordable
        try:
            yield is_affordable
        finally:
            with self._counting:
                self._looking -= is_affordable

    def _can_afford(self, need: Need) -> bool:
        said = dict(self._said)
        seconds = min(said.get("reset", 0) - time.time(), _HOUR)
        # A quota that is used up refuses the look itself, and that is reported as a failure.
        if seconds <= 0 or not said["remaining"]:
            return True
        self._at_the_start = self._at_the_start or said["remaining"]
        kept = min(said["limit"] / 10, self._at_the_start / 3)  # for the work that the looks find
        if need is not Need.ACTIVE:
            kept += min(self._active, self.most_active) * self._active_hour * seconds / _HOUR
        if need is Need.CAN_WAIT:
            kept += self._repos * self._shards * _QUIET_HOUR * seconds / _HOUR
        elif seconds > _JUST_RENEWED:  # however small the quota, each repository gets its turn
            kept = min(kept, self._at_the_start / 2)
        return said["remaining"] - self._looking * _FULL_VISIT > kept
