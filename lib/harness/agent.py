"""What an agent is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from lib.github.tokens import Permissions
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.publishing.effects import Effect

T = TypeVar("T")


@dataclass(frozen=True)
class Work(Generic[T]):
    subject: str
    """Its name in markers and in memory, such as run/123."""
    version: str
    """A subject that is settled becomes work again when this changes."""
    item: T
    after: Sequence[str] = ()
    """It waits while one of these subjects, which come earlier in the list, is unfinished."""


@dataclass(frozen=True)
class Agent(Generic[T]):
    name: str
    summary: str
    find: Callable[[Repo, int | None], Sequence[Work[T]]]
    """List candidates cheaply, or just the one with this number. Memory weeds out the settled."""
    run: Callable[[Work[T], Repo, Desk], Sequence[Effect]]
    """Decide. No effects means that nothing is left to do; raise Wait for "not now"."""
    picks: str
    """What that number counts: the name of the command's option."""
    reads: Sequence[str]
    """Permissions without which it cannot look for work."""
    writes: Sequence[str]
    """Permissions without which it cannot post."""
    may_write: Sequence[str] = ()

    @property
    def write_permissions(self) -> Permissions:
        return dict.fromkeys((*self.writes, *self.may_write), "write")
