"""The pull requests that agents look at. An idle tick imports this module."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from lib.base.clock import now, stamp
from lib.base.subject import Kind, Subject
from lib.github.records import Pull
from lib.github.runs import Run
from lib.pulls.steps import PATIENCE
from lib.repo.repo import Repo
from lib.task.agent import Search, Urgency, Work

IDLE = "it has been idle for longer than PR_MAX_AGE_DAYS"
_SAME_SECOND = timedelta(seconds=1)
_OFTEN, _SELDOM = timedelta(minutes=10), timedelta(hours=1)


def work_on(pull: Pull) -> Work[Pull]:
    return Work(Subject.of(Kind.PULL, pull.number), pull.head, pull, thread=pull)


def recent_pulls(repo: Repo) -> list[Pull]:
    """Those that are open, and have not been idle for too long."""
    return repo.threads.open_pulls(repo.settings.oldest_work(repo.settings.pr_max_age))


def why_not_recent(pull: Pull, repo: Repo) -> str:
    """Why `recent_pulls` leaves it out. Empty if it does not."""
    settings = repo.settings
    if not pull.open:
        return f"it is {'merged' if pull.merged else 'closed'}"
    if settings.ignore_before and pull.updated_at < settings.ignore_before:
        return "it has not changed since IGNORE_BEFORE"
    return IDLE if pull.updated_at < settings.oldest_work(settings.pr_max_age) else ""


def why_not_live(pull: Pull, repo: Repo) -> str:
    return "it is a draft" if pull.open and pull.draft else why_not_recent(pull, repo)


def work_on_followed(
    pulls: Mapping[Subject, Pull],
    urgency: Urgency,
    repo: Repo,
    search: Search,
    passes: Sequence[Run] = (),
) -> list[Work[Pull]]:
    """Work on pull requests of ours, whose version changes whenever one needs another look.

    `passes` are further runs whose end matters to them.
    """
    if not pulls:
        return []
    for pull in pulls.values():
        quiet, period = _quiet_and_period(pull, repo)
        search.look_again(pull.updated_at + period * (quiet // period + 1))
    # Our own note changes a pull request. A repair that is paid for and stored must outlive that.
    known = search.memory.recall(list(pulls)).values()
    stored = {each.subject: each.version for each in known if each.effects is not None}
    return [
        Work(
            subject,
            stored.get(subject) or _version(pull, passes, repo),
            pull,
            urgency=urgency,
            thread=pull,
        )
        for subject, pull in pulls.items()
    ]


def _quiet_and_period(pull: Pull, repo: Repo) -> tuple[timedelta, timedelta]:
    """For how long nothing has happened to it, and how often we look at it all the same."""
    quiet = repo.opened_at - pull.updated_at
    return quiet, _OFTEN if quiet < PATIENCE else _SELDOM


def _version(pull: Pull, passes: Sequence[Run], repo: Repo) -> str:
    """It changes with a comment, a review, a push to any branch, a run on the head and a deploy.
    It also changes with time, for what those do not show, such as the checks of other CI."""
    quiet, period = _quiet_and_period(pull, repo)
    # GitHub's times are whole seconds, so more may have happened without changing them.
    is_settled = quiet >= _SAME_SECOND and repo.last_push
    time = f"{quiet // period}x{period}" if is_settled else now().isoformat()
    latest = repo.actions.latest(now()) if repo.may("actions", "read") else []
    on_head = (run for run in latest if run.sha == pull.head)
    runs = [*on_head, *passes]
    ends = sorted(f"{run.id}/{run.attempt}/{run.conclusion}" for run in runs)
    return " ".join([pull.head, stamp(pull.updated_at), repo.last_push, time, *ends])
