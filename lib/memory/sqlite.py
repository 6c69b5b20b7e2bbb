"""Memory in a folder, or in this process alone."""

import fcntl
import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lib.memory.database import Row

FILE_NAME = "memory.sqlite3"


class Sqlite:
    id_column = "INTEGER PRIMARY KEY AUTOINCREMENT"
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        self._folder = folder
        self._locks: dict[str, IO[str]] = {}
        if folder is None or (read_only and not (folder / FILE_NAME).exists()):
            uri = "file::memory:"
        elif read_only:
            uri = f"{(folder / FILE_NAME).as_uri()}?mode=ro"
        else:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            uri = (folder / FILE_NAME).as_uri()
        self._connection = sqlite3.connect(
            uri, timeout=30, isolation_level=None, uri=True, check_same_thread=False
        )

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.run("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def try_lock(self, name: str) -> bool:
        if self._folder is None:
            return True
        path = self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.lock"
        lock = path.open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return False
        self._locks[name] = lock
        return True

    def unlock(self, name: str) -> None:
        if lock := self._locks.pop(name, None):
            lock.close()

    def close(self) -> None:
        self._connection.close()
