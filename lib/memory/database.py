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
    """The database is up but has no free connection. Other runs may be holding locks in it."""


class WrongFormat(Unusable):
    """The database answers, but not with a format that this run can use."""


class Hold(Enum):
    """What has become of a lock that we took."""

    KEPT = auto()
    RETAKEN = auto()
    """We lost the lock when a connection broke, and took it again.

    Another run may have held it in between.
    """
    LOST = auto()
    """We lost the lock when a connection broke, and another run has taken it."""


class Database(Protocol):
    """The operations that SQLite and PostgreSQL both offer to the memory."""

    id_column: str
    errors: tuple[type[Exception], ...]

    def attempt(self, action: Callable[["Database"], T]) -> T:
        """Run an action, and start it again if the connection breaks. It takes effect once."""

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        """Run one SQL statement, which has a ? for each value, and return its rows."""

    def has_table(self, name: str) -> bool: ...

    def transaction(self) -> AbstractContextManager[None]:
        """Open a transaction. Only one is open at a time among all who share the database."""

    def check_writable(self, needs_tables: bool) -> None:
        """Raise unless a tick could write here and, with `needs_tables`, create tables.

        The check changes nothing.
        """

    def try_lock(self, name: str) -> bool:
        """Take the lock if it is free. We hold it until `unlock`, or until this process ends."""

    def hold(self, name: str) -> Hold:
        """Return what has become of the lock since the last call of this method."""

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
        time = stamp(now())  # one for all, so that a new memory does not look upgraded
        for version, statements in enumerate(MIGRATIONS[done:], done + 1):
            for statement in statements:
                database.run(statement.format(id=database.id_column))
            database.run("INSERT INTO migrations VALUES (?, ?)", (version, time))
