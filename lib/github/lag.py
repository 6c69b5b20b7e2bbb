"""GitHub's lists can be some seconds behind, while a direct read of one item is not.

So a post of ours that a list lacks is read directly, and any other absence that is only seconds
old is asked about again.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

from lib.base.clock import now
from lib.base.errors import Wait
from lib.base.stopping import sleep
from lib.github.client import Client
from lib.github.errors import Missing, Moved
from lib.github.records import Json, api_path, label_names, thread_number

T = TypeVar("T")

LONGEST_LAG = timedelta(minutes=2)
_PAUSES = (0.5, 1, 2, 4)


@dataclass(frozen=True)
class Written:
    """A post that we wrote lately, as memory keeps it."""

    id: int
    path: str
    """The API path that reads this one post, relative to its repository."""
    updated_at: str


class PostMemory(Protocol):
    def in_list(self, name: str) -> list[Written]: ...


def issue_list(label: str) -> str:
    """Return memory's name for a list of issues. A list of comments is named by its API path."""
    return f"issues?labels={label.lower()}"


def pull_list(branch: str) -> str:
    return f"pulls?head={branch}"


def lists_holding(post: Json) -> list[str]:
    """The names of the lists in which a post of ours will appear."""
    if "head" in post:
        return [pull_list(post["head"]["ref"])]
    if "number" in post:
        return [issue_list(label) for label in ("", *label_names(post))]
    kind, *_, what, _ = api_path(post).split("/")  # such as issues/comments/7 or pulls/3/reviews/7
    return [f"{kind}/{thread_number(post)}/{what}"]


class Lag:
    """Makes up for lists that are behind."""

    def __init__(self, client: Client, repo: str, memory: PostMemory) -> None:
        self._client, self._path, self._memory = client, f"/repos/{repo}", memory

    def with_own_posts(self, name: str, listed: Iterable[Json]) -> list[Json]:
        """The items of a list, and those of our recent posts that it lacks or shows unedited."""
        items = {item["id"]: item for item in listed}
        for post in self._memory.in_list(name):
            if post.id not in items or items[post.id].get("updated_at", "") < post.updated_at:
                with suppress(Missing, Moved):  # someone has deleted or moved it
                    items[post.id] = self._client.get(f"{self._path}/{post.path}")
        return list(items.values())

    def read_whole(
        self, read: Callable[[], T], is_whole: Callable[[T], bool], changed_at: datetime, what: str
    ) -> T:
        """Read a list again until `is_whole` says that it has caught up, or raise Wait.

        `changed_at` is when the issue or pull request last changed. If that was long ago, a gap is
        not lag, and we accept it: GitHub counts the comments of a hidden account, for example.
        """
        if is_whole(items := read()):
            return items
        if now() - changed_at > LONGEST_LAG:
            return read()  # an item is skipped if one before it is deleted between two pages
        for pause in _PAUSES:
            sleep(pause)
            if is_whole(items := read()):
                return items
        raise Wait(f"GitHub does not list {what} yet")
