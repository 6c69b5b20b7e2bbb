"""The digest's figures. Code counts them; no model does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from lib.base.clock import stamp
from lib.base.log import Log
from lib.ci.deploys import FAILED, deploy_runs
from lib.github.errors import MissingPermission
from lib.github.runs import Run
from lib.memory.store import Memory
from lib.repo.repo import Repo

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
class AgentFigures:
    agent: str
    reports: int
    rejected: int
    called_wrong: int
    cost_usd: float | None
    """None if it is not known, or is not to be shown."""


def last_days(count: int, today: date) -> list[date]:
    """UTC days, today last."""
    return [today - timedelta(days=back) for back in reversed(range(count))]


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def deploys_since(repo: Repo, first: date, log: Log) -> list[Run] | None:
    """The deploys from that day on, or None if we lack the permission to see them."""
    try:
        runs = deploy_runs(repo, start_of(first), log) if repo.may("actions", "read") else None
    except MissingPermission:  # a plain token's permissions are known only by trying
        return None
    return runs


def count_deploys(runs: Sequence[Run], days: Sequence[date]) -> Deploys:
    def series(*conclusions: str) -> Series:
        ended = Counter(run.updated_at.date() for run in runs if run.conclusion in conclusions)
        return Series([ended[day] for day in days])

    return Deploys(series("success"), series(*FAILED))


def count_work(memory: Memory, first: date, with_costs: bool) -> list[AgentFigures]:
    since = start_of(first)
    wrong = Counter(
        kept.lesson.agent
        for kept in memory.lessons.active()
        if kept.lesson.about and kept.created_at >= stamp(since)
    )
    rows = {
        tally.agent: AgentFigures(
            tally.agent,
            tally.reports,
            tally.rejected,
            wrong[tally.agent],
            (tally.cost_usd or None) if with_costs else None,
        )
        for tally in memory.reports.tallies(since)
    }
    return [
        rows.get(name) or AgentFigures(name, 0, 0, wrong[name], 0 if with_costs else None)
        for name in sorted({*rows, *wrong})
    ]
