"""Where an agent's answer goes: a comment on its thread, or its one open issue."""

from abc import ABC, abstractmethod
from datetime import timedelta
from functools import cached_property
from typing import Any

from msgspec import structs

from agents.custom.occasion import Occasion
from lib.base.clock import BEGINNING, now, stamp, today
from lib.base.errors import Wait
from lib.base.subject import Kind
from lib.effects.kinds import THE_ISSUE, Comment, Effect, NewIssue, React
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.records import Issue, Pull, Remark
from lib.memory.subjects import SubjectState
from lib.pulls.heads import MOST_A_DAY, DailyLimit, HeadData
from lib.repo.repo import Repo
from lib.task.task import Task, check_unlocked

_UNLISTED_FOR = timedelta(hours=1)


class ReportData(HeadData, frozen=True, kw_only=True, omit_defaults=True):
    key: str = ""
    """That of the occasion which the comment is about."""


class ReplyData(MarkerData, frozen=True, kw_only=True, omit_defaults=True):
    off: bool = False
    """The reply only says that the tick does not run the agent. An answer may still replace it."""


def not_run(name: str, asked: Remark, outcome: str, task: Task, is_alone: bool = False) -> Comment:
    """The reply to a command whose agent is "off" or "gone".

    `is_alone` says that a tick would run it, but only `agent mentions` seems to be scheduled.
    """
    marker = Marker(name, asked.subject).holding(ReplyData(off=outcome == "off"))
    body = task.render("custom.report.md", name=name, outcome=outcome, is_alone=is_alone)
    return Comment(marker, asked.number, body, False, asked.inline_root)


def report(occasion: Occasion, pull: Pull | None, task: Task, **values: Any) -> str:
    notes = task.dossier.notes if task.calls else []
    is_elsewhere = occasion.agent.output != "comment"
    shown = {"answer": "", "evidence": [], "outcome": "", "why": ""} | values
    return task.render(
        "custom.report.md",
        **shown,
        name=occasion.name,
        head=pull.head if pull else "",
        thread=occasion.thread if is_elsewhere and not shown["outcome"] else None,
        notes=notes,
    )


def reply(occasion: Occasion, task: Task, outcome: str, **values: Any) -> Comment:
    """The reply to a command that has no answer in it."""
    asked = occasion.asked
    assert asked
    body = report(occasion, None, task, outcome=outcome, **values)
    return Comment(occasion.marker, asked.number, body, reply_to=asked.inline_root)


def show_seen(occasion: Occasion, task: Task) -> None:
    if occasion.asked and not occasion.subject.is_a(Kind.REVIEW):  # a review takes no reaction
        task.claim(React(occasion.asked.path))


def permission_for(thread: Issue | Pull) -> str:
    return "pull_requests" if isinstance(thread, Pull) or thread.is_pull else "issues"


class Place(ABC):
    def __init__(self, occasion: Occasion, pull: Pull | None, repo: Repo, task: Task) -> None:
        self._occasion, self._pull, self._repo, self._task = occasion, pull, repo, task

    @property
    def has_spoken(self) -> bool:
        """Whether an earlier answer stands on the thread, and must be kept true."""
        return False

    @abstractmethod
    def if_done(self) -> list[Effect] | None:
        """None unless the answer is on GitHub already. Otherwise what is left to do."""

    @abstractmethod
    def admit(self, is_strangers: bool) -> None:
        """Raise unless we could ask the model, and post its answer."""

    @abstractmethod
    def tell(self, body: str) -> list[Effect]: ...

    def silence(self, outcome: str, why: str = "") -> list[Effect]:
        """What is posted when there is no answer."""
        occasion = self._occasion
        return [reply(occasion, self._task, outcome, why=why)] if occasion.asked else []


def place_for(occasion: Occasion, pull: Pull | None, repo: Repo, task: Task) -> Place:
    """Only a dry run can have a comment with no thread, and it shows that as an issue."""
    is_comment = occasion.agent.output == "comment" and occasion.thread
    return (_OnTheThread if is_comment else InItsIssue)(occasion, pull, repo, task)


class _OnTheThread(Place):
    """Each command has a reply of its own. Any other comment is edited from run to run."""

    @property
    def has_spoken(self) -> bool:
        return self._earlier is not None

    def if_done(self) -> list[Effect] | None:
        is_done = self._earlier and self._earlier.key == self._occasion.key
        return [] if is_done else None

    def admit(self, is_strangers: bool) -> None:
        thread = self._occasion.thread
        assert thread
        if self._occasion.start and self._count_today >= MOST_A_DAY:
            raise DailyLimit(f"it has had its {MOST_A_DAY} comments for today (UTC)")
        self._task.admit(thread, is_strangers, writes=[permission_for(thread)])

    def tell(self, body: str) -> list[Effect]:
        occasion, asked = self._occasion, self._occasion.asked
        assert occasion.thread
        if asked:
            return [Comment(occasion.marker, asked.number, body, reply_to=asked.inline_root)]
        count = self._count_today + bool(self._task.calls)
        data = ReportData(key=occasion.key, day=today(), count=count)
        return [Comment(occasion.marker.holding(data), occasion.thread.number, body)]

    def silence(self, outcome: str, why: str = "") -> list[Effect]:
        if not self.has_spoken:
            return super().silence(outcome, why)
        return self.tell(report(self._occasion, self._pull, self._task, outcome=outcome, why=why))

    @cached_property
    def _earlier(self) -> ReportData | None:
        occasion, thread = self._occasion, self._occasion.thread
        if occasion.asked or not thread:
            return None
        post = self._repo.posts.listed_comment(occasion.marker, thread.number, thread.created_at)
        return post.marker.read(ReportData) if post else None

    @property
    def _count_today(self) -> int:
        return self._earlier.count if self._earlier and self._earlier.day == today() else 0


class InItsIssue(Place):
    """While the agent's issue is open, each further answer is a comment there."""

    def if_done(self) -> list[Effect] | None:
        posts, time = self._repo.posts, self._occasion.time
        if self._occasion.agent.edits and self._occasion.thread:
            return None
        found = posts.issue(self._marker, time) or posts.comment_anywhere(self._marker, time)
        return self._pointer(f"#{found.number}") if found else None

    def admit(self, is_strangers: bool) -> None:
        for stored in self._task.memory.unpublished(SubjectState.OPEN):
            opened = (each for each in stored.effects or () if each["kind"] == "issue")
            if any(each["marker"]["agent"] == self._occasion.name for each in opened):
                raise Wait("the agent's issue has yet to be opened")
        if self._open_issue:
            check_unlocked(Issue.read(self._open_issue.item))
        self._task.admit(stranger=is_strangers, writes=["issues"])

    def tell(self, body: str) -> list[Effect]:
        if issue := self._open_issue:
            return [Comment(self._marker, issue.number, body), *self._pointer(f"#{issue.number}")]
        name, about = self._occasion.name, self._occasion.agent.description
        title = f"{name}: {about}" if about else name
        opened = NewIssue(self._marker, title, body, [], stamp(self._occasion.time))
        return [opened, *self._pointer(THE_ISSUE)]

    def _pointer(self, issue: str) -> list[Effect]:
        occasion = self._occasion
        if not occasion.asked:
            return []
        said = reply(occasion, self._task, "elsewhere", where=issue)
        return [structs.replace(said, is_report=False)]  # the answer itself is signed

    @property
    def _marker(self) -> Marker:
        occasion = self._occasion
        subject = occasion.subject / "answer"
        return Marker(occasion.name, subject / occasion.key if occasion.key else subject)

    @cached_property
    def _open_issue(self) -> Post | None:
        posts, name = self._repo.posts, self._occasion.name
        listed = posts.ours(self._repo.lists.issues(state="open").back_to(BEGINNING))
        recent = posts.labelled("", now() - _UNLISTED_FOR)
        its = (p for p in (*listed, *recent) if p.marker.agent == name and p.open)
        numbers = sorted({post.number for post in its if "pull_request" not in post.item})
        return next((post for post in map(posts.numbered, numbers) if post and post.open), None)
