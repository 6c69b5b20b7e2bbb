"""The pull requests that agents look at. An idle tick imports this module."""

from lib.base.subject import Kind, Subject
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.agent import Work


def work_on(pull: Pull) -> Work[Pull]:
    return Work(Subject.of(Kind.PULL, pull.number), pull.head, pull)


def live_pulls(repo: Repo) -> list[Pull]:
    """Those that are open, are no drafts, and have not been idle for too long."""
    pulls = repo.threads.open_pulls(repo.settings.oldest_work(repo.settings.pr_max_age))
    return [pull for pull in pulls if not pull.draft]
