"""Say so if an update went idle before it was judged."""

from agents.flake_annotator.agent import FLAKE_ANNOTATOR
from agents.flake_annotator.choice import why_no_update
from lib.memory.subjects import SubjectRecord
from lib.pulls.expiry import gone_idle
from lib.repo.repo import Repo
from lib.task.expiry import Expired
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    return gone_idle(FLAKE_ANNOTATOR, lambda pull: why_no_update(pull, repo), record, repo, task)
