"""One clock for the stand-in and for every run of `agent`, which moves only when it is told to.

So a pause costs no real time, and a story takes the same course each time that it is played.
"""

import math
import sys
import time
from datetime import UTC, datetime
from multiprocessing import RawValue
from types import ModuleType, SimpleNamespace

from sandbox.clock import Clock

MONDAY_MORNING = datetime(2027, 1, 4, 9, tzinfo=UTC)
_WAIT_FOR_OTHER_PROCESSES = ("subprocess", "lib.memory.postgres")


class SharedClock(Clock):
    """Processes that are forked later share it."""

    def __init__(self) -> None:
        super().__init__()
        self._milliseconds = RawValue("q")
        self.go_to(MONDAY_MORNING)

    def seconds(self) -> float:
        return self._milliseconds.value / 1000

    def go_to(self, moment: datetime) -> None:
        self._milliseconds.value = int(moment.timestamp() * 1000)

    def advance(self, seconds: float) -> None:
        self._milliseconds.value += math.ceil(seconds * 1000)

    def take_over(self, agents_clock: ModuleType) -> None:
        """From now on, this process knows no other time. Its time limits count only its own
        pauses, so none runs out while a story holds it up."""
        really_sleep, slept = time.sleep, 0.0

        def sleep(seconds: float) -> None:
            nonlocal slept
            if sys._getframe(1).f_globals["__name__"] in _WAIT_FOR_OTHER_PROCESSES:
                return really_sleep(seconds)
            slept += max(seconds, 0.001)
            return self.advance(seconds)

        time.time, time.monotonic, time.sleep = self.seconds, lambda: slept, sleep
        agents_clock.datetime = SimpleNamespace(
            now=lambda zone: datetime.fromtimestamp(self.seconds(), zone),
            fromisoformat=datetime.fromisoformat,
        )
