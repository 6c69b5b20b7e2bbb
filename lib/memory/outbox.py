"""Notifications that a webhook or Slack has yet to take, kept for a later run to send."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import now, parse_time
from lib.memory.connect import MemoryConnection
from lib.memory.rows import insert

_STALE_AFTER = timedelta(days=1)
_OF_SCOPE = "FROM alarms WHERE scope = ?"


@dataclass(frozen=True)
class Letter:
    """A notification that is waiting to be sent."""

    written_at: datetime
    message: str


class Outbox:
    """Stores each waiting notification as a row of the `alarms` table.

    A row's text begins with the time, so that the rows sort by age.
    """

    def __init__(self, connection: MemoryConnection) -> None:
        self._connection = connection

    def put(self, webhook: str, message: str, written_at: datetime | None = None) -> None:
        """Store a message for a later run. The caller must have removed its secrets."""
        row = {"scope": _scope(webhook), "text": _text(message, written_at or now())}
        self._connection.change(
            lambda database: insert(database, "alarms", row, "ON CONFLICT DO NOTHING")
        )

    def take(self, webhook: str) -> Letter | None:
        """Remove and return the oldest message, so that no two runs send it.

        Messages that are more than a day old are dropped.
        """
        return next((each for each in self.waiting(webhook) if self.remove(webhook, each)), None)

    def waiting(self, webhook: str) -> list[Letter]:
        """Return the messages, oldest first, and drop those that are more than a day old."""
        letters = []
        for (text,) in sorted(self._connection.read(f"SELECT text {_OF_SCOPE}", _scope(webhook))):
            time, _, message = text.partition(" ")
            letter = Letter(parse_time(time), message)
            if now() - letter.written_at < _STALE_AFTER:
                letters.append(letter)
            else:
                self.remove(webhook, letter)
        return letters

    def remove(self, webhook: str, letter: Letter) -> bool:
        """Return whether it was still there."""
        sql = f"DELETE {_OF_SCOPE} AND text = ? RETURNING 1"
        values = (_scope(webhook), _text(letter.message, letter.written_at))
        return bool(self._connection.use(lambda database: database.run(sql, values)))

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        """Keep other runs from sending, and yield whether we got the lock."""
        held = self._connection.try_lock(name)
        try:
            yield held
        finally:
            if held:
                self._connection.unlock(name)


def _text(message: str, written_at: datetime) -> str:
    return f"{written_at.isoformat(timespec='microseconds')} {message}"


def _scope(webhook: str) -> str:
    """Return the key of one webhook's messages.

    Runs that share a memory may post to different webhooks. We store a hash, because the address is
    a secret.
    """
    return f"outbox {hashlib.sha256(webhook.encode()).hexdigest()[:16]}"
