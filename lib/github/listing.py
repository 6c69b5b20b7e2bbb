"""A list that GitHub sorts newest first, read no further back than is needed."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from lib.clock import BEGINNING, parse_time
from lib.github.client import Client
from lib.github.records import Json


class Listing:
    def __init__(self, client: Client, path: str, by: str, key: str = "", **params: Any) -> None:
        """`by` is the field that the list is sorted on."""
        self._open = partial(client.pages, path, key, **params)
        self._by = by
        self._pages: Iterator[tuple[list[Json], bool]] | None = None
        self._items: dict[int, Json] = {}  # by id, since an item can slip onto a second page
        self._reached = datetime.max.replace(tzinfo=UTC)

    @property
    def items(self) -> list[Json]:
        return list(self._items.values())

    def add(self, item: Json) -> None:
        """What we wrote after the list was read."""
        self._items[item["id"]] = item

    def covers(self, time: datetime) -> bool:
        return self._reached < time

    def read_page(self) -> None:
        # Taken out while in use: after a failed read the list starts again, and is not cut short.
        pages, self._pages = self._pages or self._open(), None
        page, last = next(pages)
        self._pages = pages
        self._items |= {item["id"]: item for item in page}
        if last:
            self._reached = datetime.min.replace(tzinfo=UTC)
        elif page:
            self._reached = parse_time(page[-1][self._by])

    def latest(self, most: int) -> list[Json]:
        while len(self._items) < most and not self.covers(BEGINNING):
            self.read_page()
        return sorted(self.items, key=lambda item: (item[self._by], item["id"]))[::-1][:most]

    def back_to(self, time: datetime) -> list[Json]:
        """All items from `time` on, and the older ones that shared a page with them."""
        while not self.covers(time):
            self.read_page()
        return self.items
