"""Find our own posts: GitHub is the record of what is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.clock import parse_time
from lib.github.client import Client
from lib.github.listing import Listing
from lib.github.marker import Marker, read_marker
from lib.github.records import Json, author, label_names, thread_number
from lib.github.tokens import Access

_CLOCK_SLACK = timedelta(minutes=5)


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
    def url(self) -> str:
        return str(self.item["html_url"])

    @property
    def created_at(self) -> datetime:
        return parse_time(self.item["created_at"])

    @property
    def open(self) -> bool:
        return self.item.get("state") == "open"

    @property
    def locked(self) -> bool:
        return bool(self.item.get("locked"))


class Posts:
    """Listings are shared by all who use one instance. Make a new one to look again."""

    def __init__(self, client: Client, access: Access, repo: str) -> None:
        self._client, self._access, self._path = client, access, f"/repos/{repo}"
        self._issues: dict[str, Listing] = {}
        self._comments = Listing(
            client, f"{self._path}/issues/comments", "updated_at", sort="updated", direction="desc"
        )

    def wrote(self, item: Json) -> None:
        """Keep the listings true to an issue or comment that we have just posted."""
        if "issue_url" in item:
            self._comments.add(item)
        else:
            for label in ("", *label_names(item)):
                self._listing(label).add(item)

    def issue(self, marker: Marker, since: datetime) -> Post | None:
        """Our issue, open or closed, about something that happened at `since`."""
        # Not by its label, which a person may have taken off.
        return next((post for post in self.labelled("", since) if post.marker == marker), None)

    def labelled(self, label: str, since: datetime) -> list[Post]:
        """Our issues, oldest first, back to `since` at least. An empty label stands for any."""
        items = self._listing(label).back_to(since - _CLOCK_SLACK)
        return self.ours(item for item in items if "pull_request" not in item)

    def comment(self, marker: Marker, number: int) -> Post | None:
        """Our comment in one thread, read now."""
        return self._find(marker, self._client.all(f"{self._path}/issues/{number}/comments"))

    def comment_anywhere(self, marker: Marker, since: datetime) -> Post | None:
        return self._find(marker, self._comments.back_to(since - _CLOCK_SLACK))

    def listed_comment(self, marker: Marker, number: int, since: datetime) -> Post | None:
        """Our comment in one thread, from the repository's list if that is cheaper."""
        found = self._find(marker, self._listed(number))
        return found or next((p for p in self.comments(number, since) if p.marker == marker), None)

    def comments(self, number: int, since: datetime) -> list[Post]:
        """Our comments in one thread, which are no older than `since`.

        One page of the repository's list answers for many threads. Each call reads at most one
        more before it turns to the thread, so a busy repository costs two requests a thread.
        """
        since -= _CLOCK_SLACK
        if not self._comments.covers(since):
            self._comments.read_page()
        if self._comments.covers(since):
            return self.ours(self._listed(number))
        return self.ours(self._client.all(f"{self._path}/issues/{number}/comments"))

    def reviews(self, number: int) -> list[Post]:
        return self.ours(self._client.all(f"{self._path}/pulls/{number}/reviews"))

    def ours(self, items: Iterable[Json]) -> list[Post]:
        """A marker counts only as the last line of a post by our own account."""
        return [
            Post(item, marker)
            for item in sorted(items, key=lambda item: item["id"])
            if (marker := read_marker(item.get("body") or ""))
            and author(item).lower() == self._access.login.lower()
        ]

    def _listing(self, label: str) -> Listing:
        query = {"state": "all", "sort": "created", "direction": "desc", "labels": label or None}
        fresh = Listing(self._client, f"{self._path}/issues", "created_at", "", **query)
        return self._issues.setdefault(label.lower(), fresh)

    def _listed(self, number: int) -> list[Json]:
        return [item for item in self._comments.items if thread_number(item) == number]

    def _find(self, marker: Marker, items: Iterable[Json]) -> Post | None:
        return next((post for post in self.ours(items) if post.marker == marker), None)
