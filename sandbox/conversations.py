"""What people do in a repository's issues and pull requests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sandbox.clock import Clock
from sandbox.diffs import Diff
from sandbox.git import Git
from sandbox.records import (
    REACTIONS,
    Comment,
    Edit,
    Event,
    Issue,
    Label,
    Pull,
    Reaction,
    Review,
    ReviewComment,
)


def review_threads(pull: Pull) -> list[list[ReviewComment]]:
    """A thread whose first comment was deleted starts with its first reply."""
    threads: dict[int, list[ReviewComment]] = {}
    for comment in pull.review_comments:
        threads.setdefault(comment.in_reply_to_id or comment.id, []).append(comment)
    return list(threads.values())


class Conversations:
    """Nothing here checks a role or a lock: the routes do. What changes nothing leaves no event."""

    id: int  # the repository's

    def __init__(self, clock: Clock, ids: Iterator[int], store: Git) -> None:
        self.clock = clock
        self.ids = ids
        self.store = store
        self.issues: list[Issue] = []
        self.pulls: list[Pull] = []
        self.labels: dict[str, Label] = {}
        self.deleted_issues: set[int] = set()
        self.transferred_issues: dict[int, tuple[int, int]] = {}  # to a repository's id and number
        self._last_number = 0

    @property
    def threads(self) -> list[Issue]:
        """Issues and pull requests, which share one sequence of numbers."""
        return sorted([*self.issues, *self.pulls], key=lambda thread: thread.number)

    def add_issue(
        self,
        title: str = "Something is wrong",
        body: str | None = "",
        author: str | None = "maintainer",
        labels: Sequence[str] = (),
        age: timedelta = timedelta(),
    ) -> Issue:
        opened = self.clock.now() - age
        issue = Issue(
            id=next(self.ids),
            number=self._next_number(),
            title=title,
            body=body,
            author=author,
            created_at=opened,
            updated_at=opened,
        )
        self._open_with(issue, labels)
        self.issues.append(issue)
        return issue

    def edit_issue(
        self, issue: Issue, editor: str | None, body: str | None = None, title: str | None = None
    ) -> None:
        """A new title is an event, and a new body is an edit, which only GraphQL shows."""
        if title is not None and title != issue.title:
            self._record(issue, "renamed", editor).rename = (issue.title, title)
            issue.title = title
        if body is not None and body != (issue.body or ""):
            issue.body_edits.append(Edit(editor, self._touch(issue), issue.body))
            issue.body = body

    def set_draft(self, pull: Pull, draft: bool, actor: str | None = "maintainer") -> None:
        if draft != pull.draft:
            self._record(pull, "convert_to_draft" if draft else "ready_for_review", actor)
        pull.draft = draft
        if draft:
            pull.auto_merge = None

    def close(self, thread: Issue, actor: str | None = "maintainer") -> None:
        if thread.state != "closed":
            thread.state = "closed"
            self._record(thread, "closed", actor)

    def reopen(self, thread: Issue, actor: str | None = "maintainer") -> None:
        if thread.state != "open":
            thread.state = "open"
            self._record(thread, "reopened", actor)

    def delete_issue(self, issue: Issue) -> None:
        self.issues.remove(issue)
        self.deleted_issues.add(issue.number)

    def transfer_issue(self, issue: Issue, other: "Conversations") -> Issue:
        """Returns the issue that it becomes there, with its comments and a new number."""
        self.issues.remove(issue)
        labels = [name for name in issue.labels if other.find_label(name)]
        moved = replace(issue, id=next(self.ids), number=other._next_number(), labels=labels)
        other.issues.append(moved)
        self.transferred_issues[issue.number] = (other.id, moved.number)
        return moved

    def add_comment(
        self,
        number: int,
        body: str,
        author: str | None = "maintainer",
        age: timedelta = timedelta(),
    ) -> Comment:
        thread = {thread.number: thread for thread in self.threads}[number]
        written = self._touch(thread, age)
        comment = Comment(next(self.ids), body, author, written, written)
        thread.comments.append(comment)
        return comment

    def edit_comment(self, comment: Comment | ReviewComment, body: str) -> None:
        if isinstance(comment, Comment):
            thread = next(each for each in self.threads if comment in each.comments)
            comment.earlier_bodies.append(comment.body)
        else:
            thread = next(each for each in self.pulls if comment in each.review_comments)
        comment.body, comment.updated_at = body, self._touch(thread)

    def delete_comment(self, comment: Comment | ReviewComment) -> None:
        if isinstance(comment, Comment):
            next(each for each in self.threads if comment in each.comments).comments.remove(comment)
        else:
            pull = next(each for each in self.pulls if comment in each.review_comments)
            pull.review_comments.remove(comment)

    def add_review(
        self,
        pull: Pull,
        body: str = "",
        event: str | None = "COMMENT",
        author: str | None = "maintainer",
        age: timedelta = timedelta(),
    ) -> Review:
        review = Review(
            id=next(self.ids),
            body=body,
            event=event,
            commit_id=pull.head,
            author=author,
            created_at=self._touch(pull, age),
        )
        pull.reviews.append(review)
        return review

    def add_review_comment(
        self,
        pull: Pull,
        body: str,
        path: str = "app.py",
        line: int = 1,
        author: str | None = "maintainer",
        reply_to: ReviewComment | None = None,
        age: timedelta = timedelta(),
    ) -> ReviewComment:
        """As on GitHub, it comes in a review with no body, and a reply sits where its thread does.

        Unlike the API, this takes a line outside the diff.
        """
        review = self.add_review(pull, author=author, age=age)
        if reply_to:
            comment = replace(
                reply_to,
                id=next(self.ids),
                review_id=review.id,
                body=body,
                author=author,
                created_at=review.created_at,
                updated_at=review.created_at,
                in_reply_to_id=reply_to.in_reply_to_id or reply_to.id,
                reactions=[],
                resolved_by=None,
            )
        else:
            diff = Diff(self.store, pull.base_sha, pull.head)
            hunks = diff.hunks(path) if path in diff.old_paths else []
            comment = ReviewComment(
                id=next(self.ids),
                review_id=review.id,
                path=path,
                line=line,
                side="RIGHT",
                start_line=None,
                start_side=None,
                body=body,
                author=author,
                commit_id=pull.head,
                diff_hunk=next((hunk.text for hunk in hunks if hunk.holds("RIGHT", line)), ""),
                created_at=review.created_at,
                updated_at=review.created_at,
            )
        pull.review_comments.append(comment)
        return comment

    def resolve_thread(self, comment: ReviewComment, by: str | None = "maintainer") -> None:
        """Resolve the thread that a comment is in, or reopen it with None. No time changes."""
        pull = next(each for each in self.pulls if comment in each.review_comments)
        first = next(thread[0] for thread in review_threads(pull) if comment in thread)
        first.resolved_by = by and (first.resolved_by or by)

    def react(
        self,
        target: Issue | Comment | ReviewComment,
        content: str = "-1",
        author: str | None = "maintainer",
    ) -> Reaction:
        """That person's reaction, made if there is none. It moves no `updated_at`."""
        if content not in REACTIONS:
            raise ValueError(f"GitHub has no reaction {content!r}")
        for reaction in target.reactions:
            if (reaction.content, reaction.author) == (content, author):
                return reaction
        target.reactions.append(Reaction(next(self.ids), content, author, self.clock.now()))
        return target.reactions[-1]

    def find_label(self, name: str) -> Label | None:
        return {key.lower(): label for key, label in self.labels.items()}.get(name.lower())

    def add_label(self, name: str, color: str = "ededed", description: str = "") -> Label:
        """The label of that name in any case, made if there is none."""
        label = self.find_label(name)
        if label is None:
            label = self.labels[name] = Label(next(self.ids), name, color, description)
        return label

    def has_label(self, thread: Issue, name: str) -> bool:
        return name.lower() in map(str.lower, thread.labels)

    def label(self, thread: Issue, name: str, actor: str | None = "maintainer") -> None:
        if not self.has_label(thread, name):
            label = self.add_label(name)
            thread.labels.append(label.name)
            self._record(thread, "labeled", actor).label = label

    def unlabel(self, thread: Issue, name: str, actor: str | None = "maintainer") -> None:
        if self.has_label(thread, name):
            thread.labels[:] = [each for each in thread.labels if each.lower() != name.lower()]
            self._record(thread, "unlabeled", actor).label = self.add_label(name)

    def _open_with(self, thread: Issue, labels: Sequence[str]) -> None:
        """Labels given at creation are the author's events, dated as the thread is."""
        for name in labels:
            self.label(thread, name, thread.author)
        for event in thread.events:
            event.created_at = thread.created_at
        thread.updated_at = thread.created_at

    def _record(self, thread: Issue, kind: str, actor: str | None) -> Event:
        thread.events.append(Event(next(self.ids), kind, actor, self._touch(thread)))
        return thread.events[-1]

    def _touch(self, thread: Issue, age: timedelta = timedelta()) -> datetime:
        """The moment `age` ago, at which something happened in the thread."""
        moment = self.clock.now() - age
        thread.updated_at = max(thread.updated_at, moment)
        return moment

    def _next_number(self) -> int:
        self._last_number += 1
        return self._last_number
