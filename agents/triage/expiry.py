"""Say so if an issue has grown too old to be triaged."""

from agents.triage.agent import LONGEST_WAIT, NAME, TRIAGE
from lib.memory.subjects import SubjectRecord
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.expiry import Expired, has_outlived, is_owed, with_note
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    issue = repo.threads.issue(task.subject.number)
    if not issue.open or not has_outlived(issue.created_at, LONGEST_WAIT, repo):
        return None
    if not is_owed(TRIAGE, Work(task.subject, record.version, issue), repo, task):
        return None
    why = f"it was not triaged within {LONGEST_WAIT.days} days"
    if issue.labels or issue.comments:  # someone has seen to it, and a note would only be noise
        return Expired(why, issue.number, issue.title, issue.url)
    return with_note(why, issue, record, task, NAME)
