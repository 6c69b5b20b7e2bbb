"""Find our own posts: GitHub is the record of what is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import CLOCK_SLACK, now
from lib.base.subject import Kind
from lib.github.lag import Lag, issue_list
from lib.github.lists import Lists
from lib.github.marker import Marker, read_marker
from lib.github.records import (
    Issue,
    Json,
    Pull,
    Remark,
    api_path,
    author,
    inline_root,
    label_names,
    thread_number,
    written_at,
)
from lib.github.threads import Threads
from lib.github.tokens import Access


@dataclass(frozen=True)
class Post:
    """An issue, a comment or a review of ours."""

    item: Json
    marker: Marker

    @property
    def id(self) -> int:
        return int(self.item["id"])

    @property
    def number(self) -> int:
        return thread_number(self.item)

    @property
    def path(self) -> str:
        return api_path(self.item)

    @property
    def inline_root(self) -> int:
        return inline_root(self.item)

    @property
    def url(self) -> str:
        return str(self.item["html_url"])

    @property
    def created_at(self) -> datetime:
        return written_at(self.item)

    @property
    def open(self) -> bool:
        return self.item.get("state") == "open"

    @property
    def locked(self) -> bool:
        return bool(self.item.get("locked"))


class Posts:
    def __init__(self, lists: Lists, threads: Threads, lag: Lag, access: Access) -> None:
        self._lists, self._threads, self._lag, self._access = lists, threads, lag, access
        self._comments = lists.comments

    def with_lists(self, lists: Lists) -> "Posts":
        """Return a Posts that searches `lists`, which are newer than those that the tick shares."""
        return Posts(lists, self._threads, self._lag, self._access)

    def issue(self, marker: Marker, since: datetime) -> Post | None:
        """Our issue, open or closed, about something that happened at `since`."""
        # We do not look it up by its label, which a person may have taken off.
        return next((post for post in self.labelled("", since) if post.marker == marker), None)

    def numbered(self, number: int) -> Post | None:
        """That issue as it is now, if it is ours."""
        return next(iter(self.ours([self._threads.record_of(number)])), None)

    def labelled(self, label: str, since: datetime) -> list[Post]:
        """Our issues, oldest first, back to `since` at least. An empty label stands for any."""
        listed = self._lists.issues(label).back_to(since - CLOCK_SLACK)
        return self.ours(
            item
            for item in self._lag.with_own_posts(issue_list(label), listed)
            if "pull_request" not in item and (not label or label.lower() in label_names(item))
        )

    def replies_near(self, remark: Remark) -> list[Post]:
        """Our comments of the same kind in that thread: all since the remark, and some before."""
        if remark.subject.is_a(Kind.DESCRIPTION):  # an older wording of it may have had a reply
            return self.ours(self._threads.comments(remark.number))
        if remark.inline_root:
            return self.ours(self._threads.inline_comments(remark.number))
        return self.comments(remark.number, min(remark.created_at, now() - timedelta(days=1)))

    def comment_anywhere(self, marker: Marker, since: datetime) -> Post | None:
        return self.find(marker, self._comments.back_to(since - CLOCK_SLACK))

    def listed_comment(self, marker: Marker, number: int, since: datetime) -> Post | None:
        """Our comment in one thread, from the repository's list if that is cheaper."""
        found = self.find(marker, self._listed(number)) if self._comments.pages_read else None
        return found or next((p for p in self.comments(number, since) if p.marker == marker), None)

    def comments(self, number: int, since: datetime) -> list[Post]:
        """Our comments in one thread, which are no older than `since`.

        One page of the repository's list answers for many threads. Each call reads at most one
        more before it turns to the thread, so a busy repository costs two requests a thread.
        """
        since -= CLOCK_SLACK
        if not self._comments.covers(since):
            self._comments.read_page(since)
        if self._comments.covers(since):
            return self.ours(self._listed(number))
        return self.ours(self._threads.comments(number))

    def reviews(self, number: int) -> list[Post]:
        return self.ours(self._threads.reviews(number))

    def ours(self, items: Iterable[Json]) -> list[Post]:
        """Pick out our posts, oldest first. A marker counts only in a post by our own account."""
        return [
            Post(item, marker)
            for item in sorted(items, key=lambda item: item["id"])
            if (marker := read_marker(item.get("body") or "")) and self._is_us(author(item))
        ]

    def marker_of(self, issue: Issue | Pull) -> Marker | None:
        """Return the marker of an issue or pull request, or None unless we opened it."""
        marker = read_marker(issue.body)
        return marker if marker and self._is_us(issue.author) else None

    def find(self, marker: Marker, items: Iterable[Json]) -> Post | None:
        return next((post for post in self.ours(items) if post.marker == marker), None)

    def _is_us(self, login: str) -> bool:
        return login.lower() == self._access.login.lower()

    def _listed(self, number: int) -> list[Json]:
        listed = self._comments.in_thread(number)
        return self._lag.with_own_posts(f"issues/{number}/comments", listed)
