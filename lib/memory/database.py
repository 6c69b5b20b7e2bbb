"""What the memory needs from a database, and how its format is brought up to date."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from lib.clock import now, stamp
from lib.memory.migrations import MIGRATIONS

Row = tuple[Any, ...]


class Unusable(Exception):
    """The database cannot be opened."""


class WrongFormat(Unusable):
    """The database answers, but not with a format that this run can use."""


class Database(Protocol):
    id_column: str
    errors: tuple[type[Exception], ...]

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        """One statement, with ? for each value."""

    def has_table(self, name: str) -> bool: ...

    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and one at a time among all who share the database."""

    def try_lock(self, name: str) -> bool:
        """Held until `unlock`, or until this process ends in any way."""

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
