"""A list that GitHub sorts newest first, read no further back than is needed."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from lib.base.clock import BEGINNING, now, parse_time, stamp
from lib.github.client import Client
from lib.github.records import Json, Pull, thread_number

_USUAL_WINDOW = timedelta(days=15)
"""This is a little more than any agent looks back by default, so one read serves them all."""


class Listing:
    """Reads the pages of one list on demand, and keeps the items that it has read."""

    def __init__(self, client: Client, path: str, by: str, key: str = "", **params: Any) -> None:
        """`by` is the field that the list is sorted on."""
        self._open = partial(client.pages, path, key, **params)
        self._by = by
        self._pages: Iterator[tuple[list[Json], bool]] | None = None
        # We keep items by id, because one can appear on two pages.
        self._items: dict[int, Json] = {}
        self._reached = datetime.max.replace(tzinfo=UTC)
        self._start = datetime.min.replace(tzinfo=UTC)
        """The last page reaches back to this time."""
        self.pages_read = 0

    @property
    def items(self) -> list[Json]:
        return list(self._items.values())

    def add(self, item: Json) -> None:
        """Keep an item from a page, or one that we posted after the list was read."""
        self._items[item["id"]] = item

    def covers(self, time: datetime) -> bool:
        """Return whether we have read every item from `time` on."""
        return self._reached < time

    def read_page(self, towards: datetime) -> None:
        """Read one more page on the way back to that time."""
        # We take the iterator out of `_pages` while we use it. If the read fails, the next one then
        # starts from the first page, and does not take the list for finished.
        pages, self._pages = self._pages_towards(towards), None
        page, last = next(pages)
        self._pages, self.pages_read = pages, self.pages_read + 1
        for item in page:
            self.add(item)
        if last or page:
            reached = self._start if last else parse_time(page[-1][self._by])
            self._reached = min(self._reached, reached)

    def latest(self, most: int) -> list[Json]:
        while len(self._items) < most and not self.covers(BEGINNING):
            self.read_page(BEGINNING)
        return sorted(self.items, key=lambda item: (item[self._by], item["id"]))[::-1][:most]

    def back_to(self, time: datetime, most_pages: float = float("inf")) -> list[Json]:
        """Return all items from `time` on, and the older ones that shared a page with them."""
        self.read_back_to(time, most_pages)
        return self.items

    def read_back_to(self, time: datetime, most_pages: float = float("inf")) -> None:
        while not self.covers(time) and self.pages_read < most_pages:
            self.read_page(time)

    def _pages_towards(self, time: datetime) -> Iterator[tuple[list[Json], bool]]:
        return self._pages or self._open()


class PullListing(Listing):
    """Lists the open or the closed pull requests, and parses each once for all who ask."""

    def __init__(self, client: Client, path: str, state: str) -> None:
        super().__init__(client, path, "updated_at", state=state, sort="updated", direction="desc")
        self._pulls: dict[int, Pull] = {}

    def add(self, item: Json) -> None:
        super().add(item)
        self._pulls[item["id"]] = Pull.read(item)

    def pulls_back_to(self, time: datetime) -> list[Pull]:
        self.read_back_to(time)
        return list(self._pulls.values())


class CommentListing(Listing):
    """Lists a repository's comments. For a large repository GitHub answers only with `since`."""

    def __init__(self, client: Client, path: str) -> None:
        super().__init__(client, path, "updated_at", sort="updated", direction="desc")
        self._by_thread: dict[int, dict[int, Json]] = {}

    def add(self, item: Json) -> None:
        super().add(item)
        self._by_thread.setdefault(thread_number(item), {})[item["id"]] = item

    def in_thread(self, number: int) -> list[Json]:
        """The comments read so far that are on one issue or pull request."""
        return list(self._by_thread.get(number, {}).values())

    def _pages_towards(self, time: datetime) -> Iterator[tuple[list[Json], bool]]:
        if self._pages and self._start < time:
            return self._pages
        age = now() - time
        # We ask for more than the caller needs, so that a later call for older comments can go on
        # from the same pages.
        window = _USUAL_WINDOW if age < _USUAL_WINDOW else 2 * age
        self._start = now().replace(microsecond=0) - window
        return self._open(since=stamp(self._start))
