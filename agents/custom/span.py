"""The commits of the default branch since its last tag, or since an agent's last run."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from agents.custom.occasion import Occasion
from lib.base.clock import CLOCK_SLACK, now, parse_time, stamp
from lib.git.commit import Commit
from lib.repo.repo import Repo
from lib.task.task import Task

MOST_COMMITS = 200
_LONGEST_REBASE = 30
"""In seconds."""


@dataclass(frozen=True)
class Span:
    words: str
    """Such as "since the tag v1.2"."""
    commits: list[Commit]
    oldest: datetime
    """None of them was merged before this time."""


def span_of(occasion: Occasion, repo: Repo, task: Task) -> Span:
    """An agent that has not run yet goes by the last tag."""
    if not (tip := repo.default_tip()):
        return Span("so far", [], now())
    agent, remote = occasion.agent, repo.remote
    by_run = agent.since == "run" or (not agent.since and agent.when.schedule)
    history, words, after = remote.history(tip.sha, MOST_COMMITS + 1), "so far", ""
    if last := _last_run(occasion.name, task) if by_run else None:
        words = f"since this agent's last run, at {stamp(last)}"
        # A merge brings commits that are older than itself, so we go by the branch's own steps.
        steps = remote.first_parents(tip.sha, "", MOST_COMMITS + 1)
        times = {commit.sha: time for commit, time in history}
        new = [*takewhile(lambda step: times.get(step[0].sha, 0) >= last.timestamp(), steps)]
        after = new[-1][1].sha if new else tip.sha
    else:
        tags = remote.tags()
        if after := next((commit.sha for commit, _ in history if commit.sha in tags), ""):
            words = f"since the tag {tags[after]}"
    if after:
        history = remote.history(tip.sha, MOST_COMMITS + 1, after)
    if len(history) > MOST_COMMITS:
        task.dossier.notes.append(f"I read only the latest {MOST_COMMITS} commits.")
    history = history[:MOST_COMMITS]
    oldest = min((datetime.fromtimestamp(time, UTC) for _, time in history), default=now())
    return Span(words, [commit for commit, _ in history], oldest - CLOCK_SLACK)


def brought_by(merges: Collection[str], span: Span, repo: Repo) -> set[str]:
    """The commits of the span that may have come with these merges, whatever their method.

    Nothing records how many commits a rebase has copied, but all of them bear its time.
    """
    found: set[str] = set()
    if not merges:
        return found
    tip = span.commits[0].sha
    times = {commit.sha: time for commit, time in repo.remote.history(tip, MOST_COMMITS + 1)}
    rebased_at = None
    for commit, before in repo.remote.first_parents(tip, "", MOST_COMMITS + 1):
        if commit.sha in merges:
            brought = repo.remote.history(commit.sha, MOST_COMMITS + 1, before.sha)
            found.update(each.sha for each, _ in brought)
            rebased_at = times.get(commit.sha) if len(brought) == 1 else None
        elif rebased_at and rebased_at - times.get(commit.sha, 0) <= _LONGEST_REBASE:
            found.add(commit.sha)
        else:
            rebased_at = None
    return found | {*merges}


def _last_run(name: str, task: Task) -> datetime | None:
    """When the last run began whose answer was accepted."""
    for report in task.memory.reports.latest(50, name):
        if report.answer and report.usage.calls > report.usage.rejected:
            return parse_time(report.created_at) - timedelta(seconds=int(report.usage.seconds))
    return None
