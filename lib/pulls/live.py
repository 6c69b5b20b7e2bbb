"""The pull requests that agents look at. An idle tick imports this module."""

from lib.base.subject import Kind, Subject
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.agent import Work


def work_on(pull: Pull) -> Work[Pull]:
    return Work(Subject.of(Kind.PULL, pull.number), pull.head, pull, thread=pull)


def recent_pulls(repo: Repo) -> list[Pull]:
    """Those that are open, and have not been idle for too long."""
    return repo.threads.open_pulls(repo.settings.oldest_work(repo.settings.pr_max_age))


def live_pulls(repo: Repo) -> list[Pull]:
    return [pull for pull in recent_pulls(repo) if not pull.draft]
