"""The inline threads of our findings: open them, hear what people did there, and close them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import UNSET, UnsetType, field

from agents.pr_reviewer.agent import NAME
from agents.pr_reviewer.findings import Finding, State, Touch
from lib.base.subject import Subject
from lib.effects.kinds import Comment, Effect, Inline, ResolveThread, Review
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.records import Pull
from lib.github.review_threads import ReviewThread
from lib.pulls.live import work_on
from lib.repo.repo import Repo
from lib.task.task import Task

_NOT_FOUND_AGAIN = "not-found-again"


class InlineReviewData(MarkerData, frozen=True, kw_only=True):
    findings: list[str] = field(default_factory=list)
    """The ids of the findings that this review posted inline."""


class ReplyData(MarkerData, frozen=True, kw_only=True):
    withdraws: str | UnsetType = UNSET
    """The id of the finding that this reply of ours takes back."""


class FindingThreads:
    def __init__(self, pull: Pull, repo: Repo, task: Task) -> None:
        self._pull, self._repo, self._task = pull, repo, task

    def changed_by_people(
        self, open_ids: Sequence[str], dismissed_ids: Sequence[str]
    ) -> dict[str, State]:
        """The new states of the findings that a trusted person has dismissed or argued us out of,
        and of those whose dismissal was taken back."""
        changed = {}
        for name in (*open_ids, *dismissed_ids):
            if thread := self._thread(name):
                if name in dismissed_ids:
                    if not thread.resolved_by and not self._trusts_any(thread.thumbs_down):
                        changed[name] = State.OPEN
                elif self._trusts_any([thread.resolved_by, *thread.thumbs_down]):
                    changed[name] = State.DISMISSED
        posts = self._posts if open_ids else ()
        conceded = {post.marker.read(ReplyData).withdraws for post in posts}
        return changed | {name: State.WITHDRAWN for name in open_ids if name in conceded}

    def is_only_resolved(self, name: str) -> bool:
        thread = self._thread(name)
        return bool(thread and not self._trusts_any(thread.thumbs_down))

    def read_ahead(self) -> None:
        """Read now what `open` needs, so that no request can fail after the model is paid."""
        if self._repo.settings.inline_review:
            _ = self._reviews, self._posts

    def open(self, findings: Sequence[Finding]) -> list[Effect]:
        """One review with a thread for each of these findings that has not had one."""
        findings = [finding for finding in findings if finding.touch is not Touch.GONE]
        if not findings or not self._repo.settings.inline_review:
            return []
        reviews = self._reviews
        posted = {name for post in reviews for name in post.marker.read(InlineReviewData).findings}
        fresh = [each for each in findings if each.id not in posted and not self._root(each.id)]
        return [self._review(fresh)] if fresh else []

    def close(self, findings: Sequence[Finding], say_so: bool = True) -> Iterator[Effect]:
        for finding in findings:
            yield from self._close(finding.id, finding.state if say_so else "")

    def unrecorded(self, known: Sequence[Finding]) -> dict[str, str]:
        """The id and the file of each finding that has an open thread and is not among these. A run
        was killed before it could record it, or someone has deleted the comment that did."""
        if not self._repo.settings.inline_review:
            return {}
        ids, files = {finding.id for finding in known}, {}
        for post in self._posts:
            name = post.marker.subject.rpartition("/")[2]
            if name not in ids and post.id == self._root(name) and self._is_left_open(name):
                files[name] = str(post.item["path"])
        return files

    def close_unrecorded(self, names: Iterable[str]) -> Iterator[Effect]:
        for name in names:
            yield from self._close(name, _NOT_FOUND_AGAIN)

    def _close(self, name: str, why: str) -> Iterator[Effect]:
        """With no reason, nothing is said."""
        if root := self._root(name):
            if why:
                marker = Marker(NAME, self._subject(name) / why)
                body = self._task.render("pr-reviewer.closed.md", state=why, head=self._pull.head)
                yield Comment(marker, self._pull.number, body, is_report=False, reply_to=root)
            yield ResolveThread(self._pull.number, root)

    @cached_property
    def _reviews(self) -> list[Post]:
        return self._repo.posts.reviews(self._pull.number)

    @cached_property
    def _posts(self) -> list[Post]:
        return self._repo.posts.ours(self._repo.threads.inline_comments(self._pull.number))

    @cached_property
    def _by_root(self) -> dict[int, ReviewThread]:
        return {thread.comment: thread for thread in self._repo.review_threads(self._pull.number)}

    def _trusts_any(self, logins: Sequence[str]) -> bool:
        people = [*filter(None, logins)]
        return any(map(self._repo.trust_among(people), people))

    def _thread(self, name: str) -> ReviewThread | None:
        return self._by_root.get(root) if (root := self._root(name)) else None

    def _is_left_open(self, name: str) -> bool:
        """If a person has reopened a thread that we closed, it is theirs."""
        if any(post.marker.subject.startswith(f"{self._subject(name)}/") for post in self._posts):
            return False
        thread = self._thread(name)
        return bool(thread and not thread.resolved_by)

    def _root(self, name: str) -> int:
        """The id of the first comment in a finding's thread, or 0 if it has no thread."""
        marker = Marker(NAME, self._subject(name))
        return next((post.id for post in self._posts if post.marker == marker), 0)

    def _subject(self, name: str) -> Subject:
        return work_on(self._pull).subject / "finding" / name

    def _review(self, findings: list[Finding]) -> Review:
        render, head = self._task.render, self._pull.head
        comments = [
            Inline(
                Marker(NAME, self._subject(finding.id)),
                render("pr-reviewer.inline.md", finding=finding),
                finding.file,
                finding.line,
                finding.last_line,
                "LEFT" if finding.removed else "RIGHT",
            )
            for finding in findings
        ]
        # A head can get several reviews, but no finding is in two of them.
        ids = [finding.id for finding in findings]
        marker = Marker(NAME, work_on(self._pull).subject / "head" / head / ids[0])
        body, alone = (
            render("pr-reviewer.review.md", findings=findings, head=head, alone=alone)
            for alone in (False, True)
        )
        holding = marker.holding(InlineReviewData(findings=ids))
        return Review(holding, self._pull.number, head, body, alone, comments)
