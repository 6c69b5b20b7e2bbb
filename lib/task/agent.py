"""What an agent is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from lib.base.environment import Environment
from lib.config.settings import Settings
from lib.effects.kinds import Effect
from lib.github.tokens import Permissions
from lib.repo.repo import Repo
from lib.task.task import Task

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """What the command line asked of this run."""

    dry_run: bool = False
    retry_parked: bool = False
    only: int | None = None
    force: bool = False
    by_name: bool = False
    """The agent's own command was run, and not the tick."""
    prints_results: bool = True


@dataclass(frozen=True)
class Work(Generic[T]):
    subject: str
    """Its name in markers and in memory, such as run/123."""
    version: str
    """A subject that is settled becomes work again when this changes."""
    item: T
    after: Sequence[str] = ()
    """It waits while one of these subjects, which come earlier in the list, is unfinished."""
    time: datetime | None = None
    """While it is unfinished, `Repo.catch_up` reaches back to it, within the agent's limit."""


@dataclass(frozen=True)
class Agent(Generic[T]):
    name: str
    summary: str
    find: Callable[[Repo, Options], Sequence[Work[T]]]
    """List candidates cheaply; memory weeds out the settled. Raise Off for "not here"."""
    run: Callable[[Work[T], Repo, Task], Sequence[Effect]]
    """Decide. No effects means that nothing is left to do; raise Wait for "not now"."""
    reads: Sequence[str]
    """Permissions without which it cannot look for work."""
    writes: Sequence[str] = ()
    """Permissions without which it cannot post."""
    may_write: Sequence[str] = ()
    picks: str = ""
    """The name of the command's option for `Options.only`, if it has one."""
    forces: str = ""
    """What `--force` does, if it has that."""
    catches_up: bool = False
    """Memory keeps the time up to which all its work is done."""
    one_step: bool = False
    """A run ends with the first subject that has effects. Such an agent is no part of a tick."""
    seconds: Callable[[Settings], int] = lambda settings: 0
    """What one run needs, if that can be more than TICK_TIMEOUT."""
    variables: Callable[[Environment], Mapping[str, str]] = lambda env: {}
    """Settings that it takes from other variables, or has other defaults for."""
    check: Callable[[Task, dict[str, Any]], object] = lambda task, claim: task.dossier.check(claim)
    """How it checks one claim of an answer against the dossier. A replay does the same."""

    @property
    def write_permissions(self) -> Permissions:
        return dict.fromkeys((*self.writes, *self.may_write), "write")
