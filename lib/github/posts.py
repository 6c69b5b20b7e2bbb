"""Find our own posts: GitHub is the record of what is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.github.client import Client
from lib.github.listing import Listing
from lib.github.marker import Marker, read_marker
from lib.github.records import Json, author
from lib.github.tokens import Access

_CLOCK_SLACK = timedelta(minutes=5)


@dataclass(frozen=True)
class Post:
    id: int
    number: int
    """An issue's number; 0 for other posts."""
    url: str
    title: str
    body: str
    marker: Marker


class Posts:
    """Listings are shared by all who use one instance. Make a new one to look again."""

    def __init__(self, client: Client, access: Access, repo: str) -> None:
        self._client, self._access, self._path = client, access, f"/repos/{repo}"
        # Not filtered by label, which a person may have taken off.
        self._issues = Listing(
            client,
            f"{self._path}/issues",
            "created_at",
            state="all",
            sort="created",
            direction="desc",
        )
        self._comments = Listing(
            client, f"{self._path}/issues/comments", "updated_at", sort="updated", direction="desc"
        )

    def issue(self, marker: Marker, since: datetime) -> Post | None:
        """Our issue, open or closed, about something that happened at `since`."""
        items = self._issues.back_to(since - _CLOCK_SLACK)
        return self._find(marker, (item for item in items if "pull_request" not in item))

    def comment(self, marker: Marker, number: int) -> Post | None:
        """Our comment in one thread, read now."""
        return self._find(marker, self._client.all(f"{self._path}/issues/{number}/comments"))

    def listed_comment(self, marker: Marker, number: int, since: datetime) -> Post | None:
        """The same from the repository's list, where one page answers for many threads.

        Each call reads at most one more page of it before it turns to the thread, so a busy
        repository costs two requests a thread at worst. The comment is no older than `since`.
        """
        since -= _CLOCK_SLACK
        found = self._listed(marker, number)
        if not found and not self._comments.covers(since):
            self._comments.read_page()
            found = self._listed(marker, number)
        return found if found or self._comments.covers(since) else self.comment(marker, number)

    def reviews(self, number: int) -> list[Post]:
        return self.ours(self._client.all(f"{self._path}/pulls/{number}/reviews"))

    def ours(self, items: Iterable[Json]) -> list[Post]:
        """A marker counts only as the last line of a post by our own account."""
        return [
            Post(
                item["id"],
                item.get("number", 0),
                item["html_url"],
                item.get("title", ""),
                body,
                marker,
            )
            for item in items
            if (marker := read_marker(body := item.get("body") or ""))
            and author(item).lower() == self._access.login.lower()
        ]

    def _listed(self, marker: Marker, number: int) -> Post | None:
        items = self._comments.items
        return self._find(marker, (i for i in items if i["issue_url"].endswith(f"/{number}")))

    def _find(self, marker: Marker, items: Iterable[Json]) -> Post | None:
        posts = (post for post in self.ours(items) if post.marker == marker)
        return min(posts, key=lambda post: post.id, default=None)
