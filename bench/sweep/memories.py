"""The two memories of the sweep: PostgreSQL, and one that is lost after every run."""

from typing import Any

import psycopg
from support.postgres import Postgres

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
        Postgres.await_release(self.url)

    def read(self, sql: str) -> Rows:
        return self._db.execute(sql).fetchall()

    def close(self) -> None:
        self._db.close()
