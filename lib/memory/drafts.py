"""What a task leaves for the next one on the same subject, such as a paid edit."""

import json
from datetime import timedelta
from typing import Any

from lib.base.clock import now, stamp
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import upsert

_KEPT_FOR = timedelta(days=7)
_BY_NAME = "FROM drafts WHERE repo = ? AND name = ?"


class Drafts:
    def __init__(self, connection: MemoryConnection, repo: str) -> None:
        self._connection, self._repo = connection, repo

    def keep(self, name: str, draft: dict[str, Any]) -> None:
        """Store a draft, and delete expired ones. The caller must have removed its secrets."""
        row = {"repo": self._repo, "name": name, "draft": json.dumps(draft)}

        def write(database: Database) -> None:
            with database.transaction():
                database.run("DELETE FROM drafts WHERE kept_at < ?", (stamp(now() - _KEPT_FOR),))
                upsert(database, "drafts", row | {"kept_at": stamp(now())}, "repo, name")

        self._connection.change(write)

    def read(self, name: str) -> dict[str, Any] | None:
        rows = self._connection.read(f"SELECT draft {_BY_NAME}", self._repo, name)
        return next((dict(json.loads(draft)) for (draft,) in rows), None)

    def take(self, name: str) -> dict[str, Any] | None:
        """Remove the draft of this name and return it, or return None if there is none."""
        if (draft := self.read(name)) is not None:
            values = (self._repo, name)
            self._connection.change(lambda database: database.run(f"DELETE {_BY_NAME}", values))
        return draft

    def names(self, start: str) -> set[str]:
        """List the drafts whose names start with this text."""
        rows = self._connection.read("SELECT name FROM drafts WHERE repo = ?", self._repo)
        return {name for (name,) in rows if name.startswith(start)}
