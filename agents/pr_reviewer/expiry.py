"""Say so if a pull request was closed, or went idle, before it was reviewed."""

from agents.pr_reviewer.agent import Candidate, Updates, why_left
from agents.pr_reviewer.surroundings import Surroundings
from agents.pr_reviewer.work import run
from lib.base.subject import Subject
from lib.effects.reasons import reason_for
from lib.memory.subjects import SubjectRecord
from lib.pulls.live import why_not_recent
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.expiry import Expired
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    """The review's own comment and check run say it, where there are any."""
    if (subject := Subject(record.subject)) != subject.root:  # the check of a merge queue
        return None
    pull = repo.threads.pull(subject.number)
    if not why_not_recent(pull, repo):
        return None
    why = why_left(pull)
    if pull.locked:
        return Expired(why, pull.number, pull.title, pull.url, comes_back=True)
    candidate = Candidate(pull, Updates(), Surroundings.of(pull, repo, task.memory.drafts), why)
    effects = run(Work(subject, record.version, candidate), repo, task)
    if reason_for(effects) != why:  # someone asked for a review meanwhile, and got it
        return None
    return Expired(why, pull.number, pull.title, pull.url, effects, comes_back=True)
