"""Keep the memory in a SQLite file, or with no folder in this process alone."""

import fcntl
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from lib.memory.database import AccessRefused, Database, Hold, Row, Unusable

T = TypeVar("T")
FILE_NAME = "memory.sqlite3"


class Sqlite:
    id_column = "INTEGER PRIMARY KEY AUTOINCREMENT"
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError, Unusable)

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        self.folder = folder
        self._locks: dict[str, IO[str]] = {}
        if folder is None or (read_only and not (folder / FILE_NAME).exists()):
            uri = "file::memory:"
        elif read_only:
            # We avoid mode=ro, in which SQLite could not remove the write-ahead log's two side
            # files.
            uri = f"{(folder / FILE_NAME).as_uri()}?mode=rw"
        else:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            uri = (folder / FILE_NAME).as_uri()
        self._connection = sqlite3.connect(
            uri, timeout=30, isolation_level=None, uri=True, check_same_thread=False
        )
        if read_only:
            self.run("PRAGMA query_only = ON")
        else:
            # With a write-ahead log no reader can block us. The file keeps this mode, so if
            # another run is in the way just now, that run or the next sets it.
            with suppress(sqlite3.OperationalError):
                self.run("PRAGMA journal_mode = WAL")

    def attempt(self, action: Callable[[Database], T]) -> T:
        return action(self)

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def check_writable(self, needs_tables: bool) -> None:
        if self.folder is None:
            return
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise AccessRefused(
                f"SQLite in {self.folder} cannot be written: it needs a writable folder"
            )
        if self.run("PRAGMA quick_check(1)") != [("ok",)]:
            raise AccessRefused(
                f"{self.folder / FILE_NAME} is damaged: restore it, or move it away"
            )
        ((was_query_only,),) = self.run("PRAGMA query_only")
        self.run("PRAGMA query_only = OFF")
        try:
            self.run("BEGIN IMMEDIATE")
            self.run("PRAGMA user_version = 1")  # a write, which is then undone
        finally:
            self._connection.rollback()
            self.run(f"PRAGMA query_only = {was_query_only}")

    def try_lock(self, name: str) -> bool:
        if self.folder is None:
            return True
        path = self.folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.lock"
        lock = path.open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return False
        self._locks[name] = lock
        return True

    def hold(self, name: str) -> Hold:
        return Hold.KEPT

    def unlock(self, name: str) -> None:
        if lock := self._locks.pop(name, None):
            lock.close()

    def close(self) -> None:
        self._connection.close()
