"""Say so if a red pull request went idle before its failure was explained."""

from agents.ci_doctor.agent import IS_FOLLOWED, NAME
from agents.ci_doctor.comment import OurComment
from lib.memory.subjects import SubjectRecord
from lib.pulls.live import IDLE, why_not_live
from lib.repo.repo import Repo
from lib.task.expiry import Expired, with_note
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    pull = repo.threads.pull(task.subject.number)
    is_idle = why_not_live(pull, repo) == IDLE
    if not OurComment(pull, repo, task).exists:
        return with_note(IDLE, pull, record, task, NAME) if is_idle else None
    # Memory drops this draft after a week. With it, the next turn takes a last look at the pull
    # request, and our comment then says why it has no diagnosis.
    task.memory.drafts.keep(IS_FOLLOWED + task.subject, {})
    return Expired(IDLE, pull.number, pull.title, pull.url, comes_back=True) if is_idle else None
