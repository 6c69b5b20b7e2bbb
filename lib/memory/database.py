"""What the memory needs from a database, and how its format is brought up to date."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

from lib.base.clock import now, stamp
from lib.memory.migrations import MIGRATIONS

Row = tuple[Any, ...]
T = TypeVar("T")


class Unusable(Exception):
    """The database cannot be opened."""


class AccessRefused(Unusable):
    """The database answers, and will not let us in or let us write until a person acts."""


class Crowded(Unusable):
    """The database is up and has no connection to spare. Other runs may well hold locks in it."""


class WrongFormat(Unusable):
    """The database answers, but not with a format that this run can use."""


class Hold(Enum):
    """What has become of a lock that we took."""

    KEPT = auto()
    RETAKEN = auto()
    """It ended with a connection and is ours again. Another run may have had it in between."""
    LOST = auto()
    """It ended with a connection, and another run has taken it."""


class Database(Protocol):
    id_column: str
    errors: tuple[type[Exception], ...]

    def attempt(self, action: Callable[["Database"], T]) -> T:
        """Carry out an action, from its start again if the connection breaks. It applies once."""

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        """One statement, with ? for each value."""

    def has_table(self, name: str) -> bool: ...

    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and one at a time among all who share the database."""

    def check_writable(self, needs_tables: bool) -> None:
        """Raise unless a tick could write here, and create tables if it must. Nothing changes."""

    def try_lock(self, name: str) -> bool:
        """Held until `unlock`, or until this process ends in any way."""

    def hold(self, name: str) -> Hold:
        """What has become of the lock since this was last asked."""

    def unlock(self, name: str) -> None: ...

    def close(self) -> None: ...


def format_version(database: Database) -> int:
    if not database.has_table("migrations"):
        return 0
    version = int(database.run("SELECT COALESCE(MAX(version), 0) FROM migrations")[0][0])
    if version > len(MIGRATIONS):
        raise WrongFormat(f"a newer release wrote it in format {version}; upgrade this one")
    return version


def migrate(database: Database) -> None:
    if format_version(database) == len(MIGRATIONS):
        return
    with database.transaction():
        database.run(
            "CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY, applied_at TEXT)"
        )
        done = format_version(database)  # another run may have got here first
        for version, statements in enumerate(MIGRATIONS[done:], done + 1):
            for statement in statements:
                database.run(statement.format(id=database.id_column))
            database.run("INSERT INTO migrations VALUES (?, ?)", (version, stamp(now())))
