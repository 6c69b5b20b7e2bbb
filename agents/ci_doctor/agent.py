"""Find the pull requests whose checks have changed since we last looked."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from agents.ci_doctor.news import News, read_news
from lib.base.clock import now
from lib.base.subject import Kind, Subject
from lib.github.errors import Missing, Moved
from lib.github.records import Pull
from lib.memory.subjects import SubjectState
from lib.pulls.live import recent_pulls
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "ci-doctor"
IS_FOLLOWED = "ci-doctor follows "
"""With a subject, this names a draft in memory. Our comment there does not yet say "pass"."""
_LONGEST_WAIT = timedelta(days=7)
_CHECKS_SETTLE_IN = timedelta(hours=6)
"""The quick look does not show the checks of other CI, so for this long we look in every tick."""


@dataclass(frozen=True)
class Candidate:
    pull: Pull
    news: News
    since: datetime | None
    """A failure from before this time starts no comment and no call. None after `--pr`."""
    is_left: bool
    """It is closed, or has been idle for too long, so this is our last look at it."""
    is_preview: bool


def find(repo: Repo, search: Search) -> list[Work[Candidate]]:
    only, since = search.options.only, search.since(search.settings.lookback, _LONGEST_WAIT)
    followed = {
        Subject(n.removeprefix(IS_FOLLOWED)) for n in search.memory.drafts.names(IS_FOLLOWED)
    }
    pulls = [repo.threads.open_pull(only)] if only else recent_pulls(repo)
    left = [] if only else [*_left(followed - {*map(_subject, pulls)}, repo, search)]
    if not pulls and not left:
        return []
    news, works = read_news([*pulls, *left], since, repo, search), []
    # A failure that waits for its diagnosis stays new, however long that takes.
    waiting_since = {r.subject: r.waiting.since for r in search.memory.unfinished() if r.waiting}
    for pull, is_left in [*((pull, False) for pull in pulls), *((pull, True) for pull in left)]:
        subject, heard = _subject(pull), news[pull.number]
        # If our comment is about runs that are older than all we know, the base still matters.
        with_base = heard.has_failure or (subject in followed and not heard.runs)
        version = "left" if is_left else heard.version(with_base, search.options.by_name)
        its_since = None if only else min(since, waiting_since.get(subject, since))
        candidate = Candidate(pull, heard, its_since, is_left, search.options.dry_run)
        time = heard.failed_at if heard.failed_at and heard.failed_at >= since else None
        works.append(Work(subject, version, candidate, time=time, thread=pull))
        if now() - heard.changed_at < _CHECKS_SETTLE_IN:
            search.look_again(now())
    return works


def _left(subjects: set[Subject], repo: Repo, search: Search) -> Iterator[Pull]:
    """A pull request is often merged before a tick has seen its checks pass."""
    known = search.memory.recall([*subjects])
    for subject in sorted(subjects):
        record, pull = known.get(subject), None
        if not record or record.version != "left" or record.state is SubjectState.OPEN:
            with suppress(Missing, Moved):
                pull = repo.threads.pull(subject.number)
        if pull:
            yield pull
        else:
            search.memory.drafts.take(IS_FOLLOWED + subject)


def _subject(pull: Pull) -> Subject:
    return Subject.of(Kind.PULL, pull.number)


CI_DOCTOR = Agent(
    NAME,
    "Say why the checks of a pull request fail: the base, a flake or the change.",
    find,
    "agents.ci_doctor.work:run",
    picks="pr",
    catches_up=True,
    reads=("pull_requests", "actions", "contents"),
    writes=("pull_requests",),
)
