"""Memory as the status reads it: opened to read only, with what was spent."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from agents.health_digest.figures import last_days
from cli.status.reading import Reader
from lib.base.clock import now
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import Settings
from lib.github.records import Json
from lib.memory.calls import Calls
from lib.memory.connect import MemoryConnection
from lib.memory.probe import probe_memory
from lib.memory.runs import Runs
from lib.memory.store import Memory

T = TypeVar("T")
ByDayAndRepo = Mapping[str, Mapping[str, T]]
_DAYS = 14


class Recorded:
    def __init__(self, settings: Settings, log: Log, reader: Reader) -> None:
        """`reader` keeps the failures that do not belong to any one repository."""
        self._settings, self._log, self._reader = settings, log, reader
        self.days = last_days(_DAYS, now().date())
        found = reader.read("memory", partial(probe_memory, settings))
        self._is_counting = found is not None
        """Whether ticks can write their calls and cost. If not, today's figures are too low."""
        connection = None
        if found or isinstance(reader.failures.get("memory"), NeedsPerson):
            # A memory that cannot be written may still be readable. If it is not, we report only
            # the first error.
            opening = partial(MemoryConnection, settings, log, True, True)
            connection = (reader if found else Reader()).read("memory", opening)
        self._connection = connection or MemoryConnection(
            replace(settings, db_url="none"), log, read_only=True
        )
        self.state = "unknown" if "memory" in reader.failures else "ok" if found else "none"
        self.runs = Runs(self._connection)
        self._unpriced: ByDayAndRepo[int] = {}
        self._costs = self.recall(reader, "cost", self._read_costs)

    def close(self) -> None:
        self._connection.close()

    def recall(self, reader: Reader, what: str, action: Callable[[], T]) -> T | None:
        return reader.read(what, action) if self._connection.lasts else None

    def memory_of(self, repo: str, agent: str = "") -> Memory:
        return Memory(self._connection, self._log.secrets, repo, agent)

    def today(self) -> Json:
        """Return today's calls and cost.

        Like the daily cap, they count all who share the memory.
        """
        count = Calls(self._connection, "", "").today
        calls = self.recall(self._reader, "calls", count) if self._is_counting else None
        costs = self._costs if self._is_counting else None
        today = self.days[-1].isoformat()
        return {
            "calls": calls and calls.calls,
            "calls_for_strangers": calls and calls.for_strangers,
            "cost_usd": None if costs is None else round(sum(costs.get(today, {}).values()), 6),
            "unpriced_calls": sum(self._unpriced.get(today, {}).values()),
            "max_calls_per_day": self._settings.model.calls_per_day,
            "max_calls_per_tick": self._settings.model.calls_per_tick,
            "max_usd_per_day": self._settings.model.usd_per_day,
        }

    def cost_by_day(self, repo: str) -> list[float] | None:
        if self._costs is None:
            return None
        daily = (self._costs.get(day.isoformat(), {}) for day in self.days)
        return [round(day.get(repo.lower(), 0), 6) for day in daily]

    def unpriced_calls(self, repo: str) -> int:
        return sum(day.get(repo.lower(), 0) for day in self._unpriced.values())

    def _read_costs(self) -> ByDayAndRepo[float]:
        self._unpriced = self.runs.unpriced(self.days[0])
        return self.runs.costs(self.days[0])
