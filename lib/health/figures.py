"""The digest's figures. Code counts them; no model does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from lib.ci.failures import FAILED
from lib.clock import now, stamp
from lib.github.records import Run
from lib.memory.store import Memory

_BARS = "·▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Series:
    by_day: list[int]
    """The oldest day first."""

    @property
    def total(self) -> int:
        return sum(self.by_day)

    def sparkline(self, top: int) -> str:
        return "".join(_BARS[-(-value * 8 // max(top, 1))] for value in self.by_day)


@dataclass(frozen=True)
class Deploys:
    passed: Series
    failed: Series

    @property
    def top(self) -> int:
        return max(*self.passed.by_day, *self.failed.by_day)


@dataclass(frozen=True)
class Work:
    agent: str
    reports: int
    rejected: int
    called_wrong: int
    cost_usd: float


def last_days(count: int) -> list[date]:
    """UTC days, today last."""
    return [now().date() - timedelta(days=back) for back in reversed(range(count))]


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), now().tzinfo)


def count_deploys(runs: Sequence[Run], days: Sequence[date]) -> Deploys:
    def series(*conclusions: str) -> Series:
        ended = Counter(run.updated_at.date() for run in runs if run.conclusion in conclusions)
        return Series([ended[day] for day in days])

    return Deploys(series("success"), series(*FAILED))


def count_work(memory: Memory, since: datetime) -> list[Work]:
    wrong = Counter(
        kept.lesson.agent
        for kept in memory.lessons.active()
        if kept.lesson.about and kept.created_at >= stamp(since)
    )
    rows = {
        tally.agent: Work(
            tally.agent, tally.reports, tally.rejected, wrong[tally.agent], tally.cost_usd
        )
        for tally in memory.reports.tallies(since)
    }
    return [rows.get(name) or Work(name, 0, 0, wrong[name], 0) for name in sorted({*rows, *wrong})]
