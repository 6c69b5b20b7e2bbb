"""Tell whoever asked that their mention has waited for a day, and will get no answer."""

from dataclasses import replace

from agents.mentions.agent import LONGEST_WAIT, MENTIONS, NAME, Heard, heard_since
from agents.mentions.hearing import may_be_trusted, request_in
from lib.base.errors import Wait
from lib.memory.subjects import SubjectRecord
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.expiry import Expired, has_outlived, is_owed, waiting_remark, with_note
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    if not (remark := waiting_remark(record, repo, task)) or not may_be_trusted(remark, repo):
        return None
    heard = Heard(remark, heard_since(record, remark.updated_at), may_be_on_ours=True)
    try:
        found = request_in(heard, repo)
    except Wait:  # it is in a review that was never submitted
        return None
    if not found or not has_outlived((asked := found[0]).created_at, LONGEST_WAIT, repo):
        return None
    if not is_owed(MENTIONS, Work(task.subject, record.version, heard), repo, task):
        return None
    thread, name = repo.threads.thread(asked.number), next(iter(repo.mention_names), "")
    why = f"{asked.author} got no answer within a day"
    expired = with_note(why, thread, record, task, NAME, asked.inline_root, asked=asked, name=name)
    return replace(expired, url=asked.url)
