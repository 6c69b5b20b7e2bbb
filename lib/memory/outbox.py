"""Notifications that the webhook did not take, kept for a later run to send."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import now, parse_time
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import insert

_STALE_AFTER = timedelta(days=1)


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
        time = (written_at or now()).isoformat(timespec="microseconds")
        row = {"scope": _scope(webhook), "text": f"{time} {message}"}
        self._connection.change(
            lambda database: insert(database, "alarms", row, "ON CONFLICT DO NOTHING")
        )

    def take(self, webhook: str) -> Letter | None:
        """Remove and return the oldest message, so that no two runs send it.

        Messages that are more than a day old are dropped.
        """
        scope = _scope(webhook)

        def remove_oldest(database: Database) -> Letter | None:
            texts = database.run("SELECT text FROM alarms WHERE scope = ?", (scope,))
            for (text,) in sorted(texts):
                time, _, message = text.partition(" ")
                sql = "DELETE FROM alarms WHERE scope = ? AND text = ? RETURNING 1"
                if database.run(sql, (scope, text)) and now() - parse_time(time) < _STALE_AFTER:
                    return Letter(parse_time(time), message)
            return None

        return self._connection.use(remove_oldest)


def _scope(webhook: str) -> str:
    """Return the key of one webhook's messages.

    Runs that share a memory may post to different webhooks. We store a hash, because the address is
    a secret.
    """
    return f"outbox {hashlib.sha256(webhook.encode()).hexdigest()[:16]}"
