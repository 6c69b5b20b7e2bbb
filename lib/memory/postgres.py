"""Memory in a schema of its own in PostgreSQL."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lib.errors import NeedsPerson
from lib.memory.database import Row, Unusable

SCHEMA = "tick_agents"
# A dead server must not hang a tick. The URL may set other values.
_CONNECTION = {"connect_timeout": 5, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
# A dead client must not keep its locks for the two hours that the system would allow it.
_SESSION = {"search_path": SCHEMA, "statement_timeout": "30s", "tcp_keepalives_idle": "60"}


class Postgres:
    id_column = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    errors: tuple[type[Exception], ...] = (psycopg.Error,)

    def __init__(self, url: str, read_only: bool = False) -> None:
        try:
            options: dict[str, Any] = {**_CONNECTION, **conninfo_to_dict(url)}
        except psycopg.Error:
            raise NeedsPerson(
                "AGENTS_DB_URL is not a valid PostgreSQL URL. Write it as "
                "postgresql://user:password@host/database, with the password percent-encoded."
            ) from None
        try:
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
            for name, value in _SESSION.items():
                self.run("SELECT set_config(?, ?, false)", (name, value))
            # Looked for first: a role that was given the schema may have no right to create one.
            if not read_only and not self.run("SELECT to_regnamespace(?)", (SCHEMA,))[0][0]:
                with self.transaction():
                    self.run(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
        except psycopg.Error as error:
            raise Unusable(str(error)) from None

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        cursor = self._connection.execute(sql.replace("?", "%s"), values)
        return cursor.fetchall() if cursor.description else []

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = ?"
        return bool(self.run(sql, (SCHEMA, name)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._connection.transaction():
            self.run("SELECT pg_advisory_xact_lock(?)", (_key("transaction"),))
            yield

    def try_lock(self, name: str) -> bool:
        return bool(self.run("SELECT pg_try_advisory_lock(?)", (_key(name),))[0][0])

    def unlock(self, name: str) -> None:
        self.run("SELECT pg_advisory_unlock(?)", (_key(name),))

    def close(self) -> None:
        self._connection.close()


def _key(name: str) -> int:
    digest = hashlib.sha256(f"{SCHEMA} {name}".encode()).digest()
    return int.from_bytes(digest[:8], signed=True)
