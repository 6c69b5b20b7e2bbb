"""What a repository's config.yml said when it was last read. It saves a request in each tick."""

import json
from typing import Any

from lib.base.clock import now, stamp
from lib.memory.connect import MemoryConnection
from lib.memory.rows import upsert

_AGENT, _SUBJECT = "", "config"
"""It is a row of `subjects` that belongs to no agent, with the copy as its version."""


class ConfigCopy:
    def __init__(self, connection: MemoryConnection, repo: str) -> None:
        self._connection, self._repo = connection, repo

    def recall(self, edition: str) -> dict[str, Any] | None:
        """The copy, if it was kept under this edition."""
        sql = "SELECT version FROM subjects WHERE repo = ? AND agent = ? AND subject = ?"
        for (version,) in self._connection.read(sql, self._repo, _AGENT, _SUBJECT):
            kept = json.loads(version)
            if kept.get("edition") == edition:
                return dict(kept["file"])
        return None

    def keep(self, edition: str, file: dict[str, Any]) -> None:
        """The caller has scrubbed it."""
        row = {
            "repo": self._repo,
            "agent": _AGENT,
            "subject": _SUBJECT,
            "version": json.dumps({"edition": edition, "file": file}),
            "state": "done",
            "failures": 0,
            "error": "",
            "updated_at": stamp(now()),
        }
        self._connection.change(lambda db: upsert(db, "subjects", row, "repo, agent, subject"))
