"""Give up work on a pull request that went idle while the work waited."""

from collections.abc import Callable
from typing import Any

from lib.base.subject import Subject
from lib.github.records import Pull
from lib.memory.subjects import SubjectRecord
from lib.pulls.live import IDLE, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent
from lib.task.expiry import Expired, is_owed, with_note
from lib.task.task import Task


def gone_idle(
    agent: Agent[Any],
    why_unlisted: Callable[[Pull], str],
    record: SubjectRecord,
    repo: Repo,
    task: Task,
) -> Expired | None:
    """It has expired only if its age alone keeps it from the agent's list."""
    pull = repo.threads.pull(Subject(record.subject).number)
    if why_unlisted(pull) != IDLE or not is_owed(agent, work_on(pull), repo, task):
        return None
    return with_note(IDLE, pull, record, task, agent.name)
