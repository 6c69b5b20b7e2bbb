"""The pull requests that agents look at. An idle tick imports this module."""

from lib.base.subject import Kind, Subject
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.agent import Work

IDLE = "it has been idle for longer than PR_MAX_AGE_DAYS"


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
