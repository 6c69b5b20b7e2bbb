"""One connection to PostgreSQL that leaves no state in its session, so that a pooler may share it.

A pooler in transaction mode lends us a session for one transaction at a time. So every setting is
local to a transaction, and every lock is a transaction's lock. For as long as we hold a lock, each
commit begins the next transaction at once and carries the locks over to it.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from lib.memory.database import Crowded, Row

T = TypeVar("T")

SCHEMA = "tick_agents"
STATEMENT_SECONDS = 30
SILENCE_SECONDS = 25
"""After this long without a word from us, the server takes us for dead and ends our locks."""
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED;"
    f"SET LOCAL search_path = {SCHEMA};"
    f"SET LOCAL statement_timeout = '{STATEMENT_SECONDS}s';"
    f"SET LOCAL idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s'"
)


class NoReply(psycopg.OperationalError):
    """The server or the pooler did not answer within our own time limit."""


class _ConnectionWithTimeout(psycopg.Connection[Row]):
    """Stops waiting after `seconds`. The server's limit is no help if it or the pooler hangs."""

    seconds: float = STATEMENT_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.errors._WaitTimeout:
            raise NoReply(f"no reply came within {self.seconds:.0f} seconds") from None


class PostgresConnection:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._connection = _ConnectionWithTimeout.connect(
            autocommit=True, prepare_threshold=None, **options
        )
        self._queue_seconds = options["connect_timeout"] / 3
        self._has_begun = self._has_written = False

    def begin(self) -> None:
        """Begin a transaction, unless the last commit began one.

        A busy pooler makes us wait here.
        """
        if not self._has_begun:
            try:
                self._execute(_BEGIN, seconds=max(1, self._queue_seconds))
            except NoReply:
                raise Crowded("the pooler has no free connection") from None
            self._has_begun = True

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        cursor = self._execute(sql.replace("?", "%s"), values)
        self._has_written |= not sql.startswith("SELECT")
        return cursor.fetchall() if cursor.description else []

    def try_lock(self, name: str) -> bool:
        return bool(self.run("SELECT pg_try_advisory_xact_lock(?)", (lock_key(name),))[0][0])

    def transaction_id(self) -> int | None:
        """Return the id of this transaction, or None if it has written nothing."""
        return self.run("SELECT txid_current_if_assigned()")[0][0] if self._has_written else None

    def commit(self, keeping: Collection[str]) -> None:
        """Commit, and go on holding these locks. All the others end.

        A session's lock bridges the moment between two transactions. It is taken and released
        within one message, and a pooler cannot lend the session to anyone in the middle of that.
        """
        steps = ["COMMIT"]
        if keeping:
            keys = ", ".join(str(lock_key(name)) for name in keeping)
            each = f"FROM unnest(ARRAY[{keys}]::bigint[]) AS key"
            steps = [
                f"SELECT pg_advisory_lock(key) {each}",
                "COMMIT",
                _BEGIN,
                f"SELECT pg_advisory_xact_lock(key) {each}",
                f"SELECT pg_advisory_unlock(key) {each}",
            ]
        self._execute(";".join(steps))
        self._has_begun, self._has_written = bool(keeping), False

    def close(self) -> None:
        self._connection.close()

    def _execute(
        self, sql: str, values: Sequence[Any] = (), seconds: float = STATEMENT_SECONDS + 5
    ) -> psycopg.Cursor[Row]:
        self._connection.seconds = seconds
        return self._connection.execute(sql, values or None)


def lock_key(name: str) -> int:
    """Turn a lock's name into its number.

    Every release must give the same number, so that old and new runs exclude each other.
    """
    digest = hashlib.sha256(f"{SCHEMA} {name}".encode()).digest()
    return int.from_bytes(digest[:8], signed=True)
