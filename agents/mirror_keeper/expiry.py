"""Say so if a pull request went idle before its mirrors were updated."""

from functools import partial

from agents.mirror_keeper.agent import MIRROR_KEEPER
from agents.mirror_keeper.choice import why_not_mirrored
from lib.base.subject import Kind
from lib.memory.subjects import SubjectRecord
from lib.pulls.expiry import gone_idle
from lib.repo.repo import Repo
from lib.task.expiry import Expired
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    if not task.subject.is_a(Kind.PULL):
        return None
    why_unlisted = partial(why_not_mirrored, repo=repo, has_memory=True)
    return gone_idle(MIRROR_KEEPER, why_unlisted, record, repo, task)
