"""The week's outages, and how long each took.

Two records tell of them. The list of runs has those that the doctor never reported. Our issues have
those that a re-run ended, since GitHub lists only a run's last attempt.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from statistics import median

from agents.health_digest.endings import Endings
from lib.base.clock import now, parse_time
from lib.base.text import duration
from lib.ci.deploys import FAILED
from lib.ci.outages import ALL_TAGS, History
from lib.ci.reports import Report, failure_issues, reports_in
from lib.github.runs import Run
from lib.repo.repo import Repo

_MOST_WORKFLOWS = 5
"""We read the runs from before the week for this many."""
_MOST_TIMELINES = 10
"""We read the comments of this many issues that tell of more than one failure."""

Line = tuple[str, str]
"""A workflow's path, and a branch as `History.branch_of` names it."""


@dataclass(frozen=True)
class Outage:
    workflow: str
    branch: str
    began: datetime
    ended: datetime | None
    issues: tuple[int, ...] = ()

    @property
    def is_on_tags(self) -> bool:
        return self.branch == ALL_TAGS

    @property
    def length(self) -> timedelta:
        return (self.ended or now()) - self.began

    @property
    def lasted(self) -> str:
        return duration(self.length)


@dataclass(frozen=True)
class Recoveries:
    outages: list[Outage]
    """Those that are open come first, and then the longest."""

    @property
    def over(self) -> list[Outage]:
        return [outage for outage in self.outages if outage.ended]

    @property
    def median(self) -> str:
        return duration(timedelta(seconds=median(o.length.total_seconds() for o in self.over)))


def recoveries(week: Sequence[Run], since: datetime, endings: Endings, repo: Repo) -> Recoveries:
    """The outages that ended from `since` on, or that have not ended. `week` has the deploys from
    then on, as `endings` gave them."""
    lines, found = _lines(week, endings, repo), defaultdict[Line, list[Outage]](list)
    for line, runs in lines.items():
        found[line] += _in_runs(line, runs)
    for line, outage in _in_issues(lines, since, repo):
        found[line].append(outage)
    outages = [
        outage
        for overlapping in found.values()
        for outage in _merged(overlapping)
        if not outage.ended or outage.ended >= since
    ]
    return Recoveries(sorted(outages, key=lambda each: (bool(each.ended), -each.length)))


def _has_ended(run: Run) -> bool:
    return run.conclusion in ("success", *FAILED)


def _lines(week: Sequence[Run], endings: Endings, repo: Repo) -> dict[Line, list[Run]]:
    """Each line's passes and failures, oldest first, from its last pass before the week on."""
    lines = defaultdict[Line, dict[int, Run]](dict)
    for run in filter(_has_ended, week):
        lines[run.path, History(run, repo).branch_of(run)][run.id] = run
    busiest = sorted(lines, key=lambda line: -len(lines[line]))
    looked_back = [*dict.fromkeys(path for path, _ in busiest)][:_MOST_WORKFLOWS]
    for path, branch in (line for line in busiest if line[0] in looked_back):
        runs = lines[path, branch]
        first = runs[min(runs)]
        for run in filter(_has_ended, map(endings.of, History(first, repo).on(branch))):
            runs[run.id] = run
            if run.id < first.id and run.conclusion == "success":
                break
    return {line: [runs[key] for key in sorted(runs)] for line, runs in lines.items()}


def _in_runs(line: Line, runs: Sequence[Run]) -> Iterator[Outage]:
    outage = None
    for run in runs:
        if run.conclusion in FAILED:
            outage = outage or Outage(run.workflow, line[1], run.updated_at, None)
        elif outage:
            yield replace(outage, ended=run.updated_at)
            outage = None
    if outage:
        yield outage


def _in_issues(
    lines: dict[Line, list[Run]], since: datetime, repo: Repo
) -> Iterator[tuple[Line, Outage]]:
    """An issue that was opened again tells of several outages, and records only the last's end."""
    firsts = [Report(issue, issue) for issue in failure_issues(repo)]
    recent = [f for f in firsts if f.data.since and (_recovered(f) or since) >= since]
    with_timeline = [first for first in recent if first.data.failures > 1][-_MOST_TIMELINES:]
    for first in recent:
        if first.data.failures > 1 and first not in with_timeline:
            continue
        told = reports_in(first.issue, repo) if first.data.failures > 1 else [first]
        last = max(told, key=lambda report: report.run_id)
        for report in (each for each in told if each.since >= since or each is last):
            line = (first.data.workflow, report.branch)
            runs = lines.get(line, [])
            passes = (r for r in runs if r.conclusion == "success" and r.id >= report.run_id)
            ends = (next((run.updated_at for run in passes), None), _recovered(first))
            ended = min(filter(None, ends), default=None)
            if ended or first.issue.open or runs:  # a person may close what no longer deploys
                name = runs[-1].workflow if runs else PurePosixPath(line[0]).name
                yield (line, Outage(name, line[1], report.since, ended, (first.issue.number,)))


def _recovered(first: Report) -> datetime | None:
    return parse_time(first.data.recovered) if first.data.recovered else None


def _merged(outages: list[Outage]) -> list[Outage]:
    """Those of one line that overlap are one. A pass that ended before its failure leaves none."""
    merged: list[Outage] = []
    for outage in sorted(outages, key=lambda each: each.began):
        if outage.ended and outage.ended <= outage.began:
            continue
        if not merged or (merged[-1].ended and merged[-1].ended <= outage.began):
            merged.append(outage)
            continue
        earlier = merged.pop()
        ended = earlier.ended and outage.ended and max(earlier.ended, outage.ended)
        issues = tuple(sorted({*earlier.issues, *outage.issues}))
        merged.append(replace(earlier, ended=ended, issues=issues))
    return merged
