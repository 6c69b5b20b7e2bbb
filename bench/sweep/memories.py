"""The two memories of the sweep: PostgreSQL, and one that is lost after every run."""

import time
from typing import Any

import psycopg

from lib.memory.postgres import SCHEMA

Rows = list[tuple[Any, ...]]


class Wiped:
    """A new SQLite file for each run. With no memory at all, feedback and triage would be off."""

    url = ""

    def save(self) -> None: ...

    def restore(self) -> None: ...

    def await_release(self) -> None: ...

    def read(self, sql: str) -> Rows:
        return []

    def close(self) -> None: ...


class Kept(Wiped):
    def __init__(self, url: str) -> None:
        self.url = url
        self._db = psycopg.connect(url, autocommit=True, options=f"-c search_path={SCHEMA}")
        self._restore = ""

    def save(self) -> None:
        self._db.execute("CREATE SCHEMA saved")
        for (table,) in self.read(f"SELECT tablename FROM pg_tables WHERE schemaname = '{SCHEMA}'"):
            self._db.execute(f"CREATE TABLE saved.{table} AS TABLE {table}")
            self._restore += f"DELETE FROM {table};"
            self._restore += f"INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE saved.{table};"

    def restore(self) -> None:
        self._db.execute(self._restore)

    def await_release(self) -> None:
        """The server takes a moment to notice that a killed run has gone."""
        here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        while self.read(f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND {here}"):
            time.sleep(0.002)

    def read(self, sql: str) -> Rows:
        return self._db.execute(sql).fetchall()

    def close(self) -> None:
        self._db.close()
