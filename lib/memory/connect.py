"""Open the database that AGENTS_DB_URL names, so that a tick can go on even if it is down."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import unquote

from platformdirs import user_state_path

from lib.base.errors import NeedsPerson, TryAgain
from lib.base.log import Log
from lib.config.settings import Settings
from lib.memory.database import Crowded, Database, Row, WrongFormat, format_version, migrate
from lib.memory.migrations import MIGRATIONS
from lib.memory.sqlite import Sqlite

T = TypeVar("T")


class NoMemory(NeedsPerson):
    """A command needs memory, and none is set up."""


class MemoryConnection:
    """The connection to the memory database. Any number of threads may share it.

    If no database is set up, or once it has failed, an empty one in this process takes its place.
    """

    def __init__(
        self, settings: Settings, log: Log, read_only: bool, required: bool = False
    ) -> None:
        """If memory is `required`, a failure is raised and no empty database takes its place."""
        self._log, self._required = log, required
        self.read_only = read_only
        self.lasts = False
        self.failure: Exception | None = None
        """The error because of which this run goes on without its database, if there was one."""
        self._thread_lock = threading.RLock()
        self._users, self._lock_holders = 1, Counter[str]()
        self._database = _empty_database()
        database = None
        try:
            if database := open_database(settings, read_only):
                if not read_only:
                    database.attempt(migrate)
                if (version := database.attempt(format_version)) == len(MIGRATIONS):
                    self._database = database
                elif version:
                    raise WrongFormat(f"it is in format {version}; `agent tick` updates it")
                self.lasts = True
            elif required:
                raise NoMemory("There is no memory here to read or write. Set AGENTS_DB_URL.")
        except (database or Sqlite).errors as error:
            if isinstance(error, Crowded) and not read_only:
                raise _busy_error(error) from None
            self._go_without(error)
        finally:
            if database and database is not self._database:
                database.close()

    def use(self, action: Callable[[Database], T]) -> T:
        """Run `action` on the database. It may be started again, so it must change nothing else."""
        return self._call(lambda database: database.attempt(action))

    def read(self, sql: str, *values: object) -> list[Row]:
        return self.use(lambda database: database.run(sql, values))

    def change(self, action: Callable[[Database], object]) -> None:
        """Run an action that writes, unless the connection is read-only, as it is in a dry run."""
        if not self.read_only:
            self.use(action)

    def try_lock(self, name: str) -> bool:
        """A lock keeps other processes out. It ends when all who took it here have unlocked it."""
        with self._thread_lock:
            is_ours = self._lock_holders[name] > 0 or self._call(lambda db: db.try_lock(name))
            if isinstance(self.failure, Crowded):
                raise _busy_error(self.failure)
            if is_ours:
                self._lock_holders[name] += 1
            return is_ours

    def unlock(self, name: str) -> None:
        with self._thread_lock:
            self._lock_holders[name] -= 1
            if not self._lock_holders[name]:
                del self._lock_holders[name]
                self._call(lambda database: database.unlock(name))

    def share(self) -> Self | None:
        """Return this connection for one more user, who must close it too. None if it is closed or
        has failed."""
        with self._thread_lock:
            if self.failure or not self._users:
                return None
            self._users += 1
            return self

    def close(self) -> None:
        with self._thread_lock:
            self._users -= 1
            if not self._users:
                self._close_database()

    def _close_database(self) -> None:
        with suppress(*self._database.errors):
            self._database.close()

    def _call(self, action: Callable[[Database], T]) -> T:
        with self._thread_lock:
            try:
                return action(self._database)
            except self._database.errors as error:
                self._go_without(error)
                self._close_database()
                self._database, self.lasts = _empty_database(), False
                return action(self._database)

    def _go_without(self, error: Exception) -> None:
        if self._required and isinstance(error, WrongFormat):
            raise NeedsPerson(f"The memory database cannot be used: {error}.") from None
        if self._required:
            raise TryAgain(cannot_be_used(error)) from None
        self.failure = error
        self._log.warn(
            f"the memory database cannot be used ({error}). This run goes on without memory, "
            "locks or the daily cap; check AGENTS_DB_URL and the database."
        )


def cannot_be_used(why: object) -> str:
    return (
        f"The memory database cannot be used ({why}). Until it can, memory, locks and the daily "
        "cap are off. Check it, and AGENTS_DB_URL."
    )


def _busy_error(error: Exception) -> TryAgain:
    return TryAgain(
        f"The memory database is busy ({error}). Another run may hold the lock, so this one "
        "leaves the work to the next. If it keeps happening, allow more connections."
    )


def _empty_database() -> Database:
    database = Sqlite(None)
    migrate(database)
    return database


def open_database(settings: Settings, read_only: bool) -> Database | None:
    url = settings.db_url
    scheme, _, rest = url.partition("://")
    if url.lower() == "none" or not (url or settings.disk_lasts):
        return None
    if not url:
        return Sqlite(user_state_path("tick-agents"), read_only)
    if scheme.lower() == "file" and rest.startswith("/"):
        return Sqlite(Path(unquote(rest)), read_only)
    if scheme.lower() in ("postgres", "postgresql"):
        from lib.memory.postgres import Postgres  # noqa: PLC0415 - psycopg is slow to load

        return Postgres(f"postgresql://{rest}", read_only)
    raise NeedsPerson(
        "AGENTS_DB_URL is not understood. Set it to postgresql://user:password@host/database, "
        "to file:///an/absolute/folder or to none."
    )
