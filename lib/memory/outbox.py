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
    written_at: datetime
    message: str


class Outbox:
    """Each is a row of `alarms`. Its text begins with the time, so that the rows sort by age."""

    def __init__(self, connection: MemoryConnection) -> None:
        self._connection = connection

    def put(self, webhook: str, message: str, written_at: datetime | None = None) -> None:
        """The caller has scrubbed the message."""
        time = (written_at or now()).isoformat(timespec="microseconds")
        row = {"scope": _scope(webhook), "text": f"{time} {message}"}
        self._connection.change(
            lambda database: insert(database, "alarms", row, "ON CONFLICT DO NOTHING")
        )

    def take(self, webhook: str) -> Letter | None:
        """Remove the oldest that is still news and return it, so that no two runs send it."""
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
    """Runs that share a memory may post to different channels. The address is a secret."""
    return f"outbox {hashlib.sha256(webhook.encode()).hexdigest()[:16]}"
