"""Keep the memory in its own PostgreSQL schema, and reconnect when the connection breaks."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg

from lib.memory.database import AccessRefused, Crowded, Database, Hold, Row, Unusable
from lib.memory.postgres_connection import SCHEMA, SILENCE_SECONDS, PostgresConnection, lock_key
from lib.memory.postgres_url import connection_options

T = TypeVar("T")

_HEARTBEAT_SECONDS = SILENCE_SECONDS / 5
_READ_ONLY_RETRY_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 2
# A failure to connect has no error code, so we match the messages of PostgreSQL and of poolers.
_REFUSES_US = re.compile(
    r"authentication failed|no password|does not exist|pg_hba|permission denied|no such (data|user)"
    r"|user not found|unsupported startup|certificate|does not support SSL",
    re.IGNORECASE,
)
_IS_FULL = re.compile(
    r"too many (clients|connections)|connection slots|no more connections|query_wait_timeout"
    r"|max client(s| connections) reached",
    re.IGNORECASE,
)
# A primary that has become a replica refuses writes, and the same address may lead to the new one.
_TEMPORARY_ERRORS = (
    psycopg.OperationalError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
    Crowded,
)


class Postgres:
    id_column = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    errors: tuple[type[Exception], ...] = (psycopg.Error, Unusable)

    def __init__(self, url: str, read_only: bool = False) -> None:
        self._options, self._read_only = connection_options(url), read_only
        # A command that only reads gives up sooner, because a person is waiting for it.
        self._retry_seconds = (
            _READ_ONLY_RETRY_SECONDS if read_only else self._options["connect_timeout"]
        )
        self._connection: PostgresConnection | None = None
        self._current: PostgresConnection | None = None
        """The connection while a transaction is open on it, and None otherwise."""
        self._holds: dict[str, Hold] = {}
        self._thread_lock, self._closed = threading.RLock(), threading.Event()
        try:
            self.attempt(lambda _: None if read_only else self._prepare_to_write())
        except psycopg.Error as error:
            raise Unusable(str(error)) from None
        if not read_only:
            threading.Thread(target=self._keep_locks, daemon=True).start()

    def attempt(self, action: Callable[[Database], T]) -> T:
        with self._thread_lock:
            if self._current:
                return action(self)
            sent: tuple[int, T] | None = None
            pauses = _pauses(self._retry_seconds)
            while True:
                try:
                    with self._transaction() as connection:
                        if sent and _was_committed(connection, sent[0]):
                            return sent[1]  # only the reply to the commit was lost
                        result = action(self)
                        number = connection.transaction_id()
                        sent = (number, result) if number else None
                    return result
                except psycopg.errors.InsufficientPrivilege as error:
                    raise AccessRefused(str(error)) from None
                except psycopg.errors.ConnectionTimeout:
                    raise  # the whole wait has been spent on this one try
                except _TEMPORARY_ERRORS as error:
                    if _REFUSES_US.search(str(error)):
                        raise AccessRefused(str(error)) from None
                    if (pause := next(pauses, None)) is None:
                        if _IS_FULL.search(str(error)):
                            raise Crowded(str(error)) from None
                        raise
                time.sleep(pause)

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._transaction() as connection:
            return connection.run(sql, values)

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = ?"
        return bool(self.run(sql, (SCHEMA, name)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._transaction():
            self.run("SELECT pg_advisory_xact_lock(?)", (lock_key("transaction"),))
            yield

    def check_writable(self, needs_tables: bool) -> None:
        self._refuse_read_only()
        ((may_create, may_write),) = self.run(
            "SELECT COALESCE(has_schema_privilege(to_regnamespace(?)::oid, 'CREATE'), "
            "has_database_privilege(current_database(), 'CREATE')), "
            "(SELECT COALESCE(bool_and(has_table_privilege(oid, needed)), TRUE) "
            "FROM pg_class, unnest(ARRAY['INSERT', 'UPDATE', 'DELETE']) AS needed "
            "WHERE relnamespace = to_regnamespace(?) AND relkind = 'r')",
            (SCHEMA, SCHEMA),
        )
        if not may_write or (needs_tables and not may_create):
            raise AccessRefused(
                "PostgreSQL cannot be written: its role needs CREATE on the database, or to own "
                f"the schema {SCHEMA} and its tables"
            )

    def try_lock(self, name: str) -> bool:
        def take(_: Database) -> bool:
            # An earlier try may have left this entry when its connection broke.
            self._holds.pop(name, None)
            with self._transaction() as connection:
                if connection.try_lock(name):
                    self._holds[name] = Hold.KEPT
            return name in self._holds

        with self._thread_lock:
            return name not in self._holds and self.attempt(take)

    def hold(self, name: str) -> Hold:
        with self._transaction():
            hold = self._holds.get(name, Hold.KEPT)
            if hold is Hold.RETAKEN:
                self._holds[name] = Hold.KEPT
            return hold

    def unlock(self, name: str) -> None:
        with self._thread_lock:
            self._holds.pop(name, None)
            if self._connection:
                self._heartbeat()

    def close(self) -> None:
        self._closed.set()
        with self._thread_lock:
            self._holds.clear()
            self._disconnect()

    def _prepare_to_write(self) -> None:
        self._refuse_read_only()
        # We look before we create: a role that was given the schema may lack the right to create
        # one.
        if not self.run("SELECT to_regnamespace(?)", (SCHEMA,))[0][0]:
            with self.transaction():
                self.run(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")

    def _refuse_read_only(self) -> None:
        """Raise if the server is a replica, or the operator has made it read-only.

        We ignore the setting of this one session, which another client of the pool may have left
        behind. A write fails in such a session, and the next try gets another one.
        """
        sql = (
            "SELECT pg_is_in_recovery() OR reset_val = 'on' FROM pg_settings "
            "WHERE name = 'default_transaction_read_only'"
        )
        if self.run(sql) == [(True,)]:
            raise AccessRefused("PostgreSQL cannot be written: it is read-only, or a replica")

    @contextmanager
    def _transaction(self) -> Iterator[PostgresConnection]:
        """Open a transaction, or join the one that is open. Any failure closes the connection."""
        with self._thread_lock:
            if self._current:
                yield self._current
                return
            try:
                self._current = connection = self._connection or self._connect()
                connection.begin()
                yield connection
                connection.commit(self._held())
            except BaseException:
                self._disconnect()
                raise
            finally:
                self._current = None

    def _held(self) -> list[str]:
        return [name for name, hold in self._holds.items() if hold is not Hold.LOST]

    def _connect(self) -> PostgresConnection:
        """Connect, and first of all take back the locks that ended with the last connection."""
        self._connection = connection = PostgresConnection(self._options)
        connection.begin()
        if not self._read_only and connection.run("SELECT pg_is_in_recovery()") == [(True,)]:
            # A lock here would keep nobody out. During a failover, another try finds the primary.
            raise psycopg.errors.ReadOnlySqlTransaction("the server is a read-only replica")
        for name in self._held():
            self._holds[name] = Hold.RETAKEN if connection.try_lock(name) else Hold.LOST
        return connection

    def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()

    def _keep_locks(self) -> None:
        """Keep our locks alive during a long model call, and take them back if they have ended."""
        while not self._closed.wait(_HEARTBEAT_SECONDS):
            with self._thread_lock:
                if self._held():
                    self._heartbeat()

    def _heartbeat(self) -> None:
        """Run an empty transaction. If it fails, the locks end, and the next use reconnects."""
        with suppress(*self.errors, OSError), self._transaction():
            pass


def _pauses(seconds: float) -> Iterator[float]:
    """Yield ever longer pauses, until `seconds` have passed since the first was asked for."""
    ends, pause = time.monotonic() + seconds, 0.05
    while (left := ends - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _was_committed(connection: PostgresConnection, number: int) -> bool:
    """Return whether the transaction with this number was committed.

    If it is still in progress we raise, so that the caller asks again: its commit may still be on
    its way.
    """
    if connection.run("SELECT txid_current()")[0][0] <= number:
        return False  # after a crash or a failover, this server has never heard of it
    ((status,),) = connection.run("SELECT txid_status(?)", (number,))
    if status == "in progress":
        raise Crowded("the connection that broke has not yet ended on the server")
    return bool(status == "committed")
