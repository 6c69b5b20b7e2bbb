"""Tell whoever asked that their mention has waited for a day, and will get no answer."""

from contextlib import suppress
from dataclasses import replace

from agents.mentions.agent import IS_IN_PULL, LONGEST_WAIT, MENTIONS, NAME, Heard, heard_since
from agents.mentions.hearing import may_be_trusted, request_in
from lib.base.errors import Wait
from lib.base.subject import Kind
from lib.github.errors import Missing, MissingPermission
from lib.github.records import Remark
from lib.memory.store import SubjectRecord
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.expiry import Expired, has_outlived, is_owed, with_note
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    if not (remark := _read(record, repo, task)) or not may_be_trusted(remark, repo):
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


def _read(record: SubjectRecord, repo: Repo, task: Task) -> Remark | None:
    """None if it was deleted."""
    subject = task.subject
    if subject.is_a(Kind.DESCRIPTION):
        return Remark.read(repo.threads.record_of(subject.number))
    if subject.is_a(Kind.REVIEW):
        place = task.memory.drafts.read(IS_IN_PULL + subject)
        reviews = repo.threads.reviews(place["number"]) if place else []
        return next((Remark.read(item) for item in reviews if item["id"] == subject.number), None)
    found = []
    for kind in ("issues", "pulls"):  # each has ids of its own, so both may have this one
        with suppress(Missing, MissingPermission):
            path = f"/repos/{repo.name}/{kind}/comments/{subject.number}"
            found.append(Remark.read(repo.client.get(path)))
            if found[-1].version == record.version_of_work:
                return found[-1]
    return found[0] if len(found) == 1 else None
