"""What an agent needs to give up work that has waited for too long.

An agent whose work can expire has an `expiry.py` beside its `work.py`, with a function
`judge(record, repo, task) -> Expired | None`. None means that the work is simply over, as when its
pull request was closed. lib/runner/leftovers.py calls it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from lib.base.clock import CLOCK_SLACK, now
from lib.base.errors import Wait
from lib.base.subject import Kind, Subject
from lib.effects.kinds import Comment, Effect
from lib.github.errors import Missing, MissingPermission
from lib.github.marker import Marker
from lib.github.records import Issue, Pull, Remark
from lib.memory.given_up import GivenUp, keep_given_up
from lib.memory.subjects import SubjectRecord
from lib.repo.repo import Repo
from lib.task.agent import IS_IN_PULL, Agent, Work
from lib.task.rehearsal import rehearse
from lib.task.task import Task

GIVEN_UP = "given-up"
"""It ends the subject in the marker of a post that tells of such work."""


@dataclass(frozen=True)
class Expired:
    why: str
    """Which limit has ended it."""
    number: int
    """Its issue or pull request, or 0."""
    title: str
    url: str
    effects: Sequence[Effect] = ()
    comes_back: bool = False
    """The same version is work again if `find` lists it. Otherwise only a new one is, since our own
    note makes an idle pull request look active."""
    is_listed: bool = False
    """It gets no post of its own. The agent's `list_all(records, repo, task)` tells of many."""

    def remember(self, task: Task, held_up_by: str) -> None:
        """Keep it for `agent status`."""
        why = "; ".join(filter(None, [self.why, held_up_by and f"what held it up: {held_up_by}"]))
        why, title = task.secrets.scrub(why), task.secrets.scrub(self.title)
        agent = task.context.agent
        work = GivenUp(agent, task.subject, now(), why, self.number, title, self.url)
        keep_given_up(task.memory.drafts, work)


def has_outlived(time: datetime, longest_wait: timedelta, repo: Repo) -> bool:
    """What is older than IGNORE_BEFORE is over, since the operator wants to hear no more of it."""
    ignored = repo.settings.ignore_before
    return time < now() - longest_wait + CLOCK_SLACK and not (ignored and time < ignored)


def is_owed(agent: Agent[Any], work: Work[Any], repo: Repo, task: Task) -> bool:
    """Whether the agent would still do something about it. The task has no room for a call."""
    try:
        return bool(rehearse(agent, work, repo, task.context))
    except Wait:
        return True


def public_reason(record: SubjectRecord) -> str:
    """The limit that held it up, if one did. An error may name an account or a host, so it stays in
    our log."""
    waiting = record.waiting
    return waiting.why if waiting and (waiting.calls or waiting.until) else ""


def with_note(
    why: str,
    thread: Issue | Pull,
    record: SubjectRecord,
    task: Task,
    what: str,
    reply_to: int = 0,
    **values: Any,
) -> Expired:
    """`what` chooses the words in _given_up.md. A locked conversation gets no note."""
    marker = Marker(task.context.agent, Subject(record.subject) / GIVEN_UP)
    if isinstance(thread, Pull):
        marker = Marker(marker.agent, marker.subject / thread.head)
    reason = public_reason(record)
    body = task.render("_given_up.md", what=what, reason=reason, number=thread.number, **values)
    note = Comment(marker, thread.number, body, is_report=False, reply_to=reply_to)
    return Expired(why, thread.number, thread.title, thread.url, [] if thread.locked else [note])


def waiting_remark(record: SubjectRecord, repo: Repo, task: Task) -> Remark | None:
    """The remark that the task's subject names. None if it was deleted."""
    subject = task.subject
    if subject.is_a(Kind.DESCRIPTION):
        return Remark.read(repo.threads.record_of(subject.number))
    if subject.is_a(Kind.REVIEW):
        place = task.memory.drafts.read(IS_IN_PULL + subject.root)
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
