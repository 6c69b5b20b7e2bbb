"""What a repository's config.yml said when it was last read. It saves a request in each tick."""

import json

from lib.base.clock import now, stamp
from lib.base.conversion import from_plain, to_plain
from lib.base.secrets import Secrets
from lib.config.config_file import ConfigFile
from lib.memory.connect import MemoryConnection
from lib.memory.rows import upsert

_AGENT, _SUBJECT = "", "config"
"""It is a row of `subjects` that belongs to no agent, with the copy as its version."""


class ConfigCopy:
    def __init__(self, connection: MemoryConnection, secrets: Secrets, repo: str) -> None:
        self._connection, self._secrets, self._repo = connection, secrets, repo

    def recall(self) -> ConfigFile | None:
        sql = "SELECT version FROM subjects WHERE repo = ? AND agent = ? AND subject = ?"
        for (copy,) in self._connection.read(sql, self._repo, _AGENT, _SUBJECT):
            return from_plain(json.loads(copy), ConfigFile)
        return None

    def keep(self, file: ConfigFile) -> None:
        row = {
            "repo": self._repo,
            "agent": _AGENT,
            "subject": _SUBJECT,
            "version": json.dumps(self._secrets.scrub_data(to_plain(file))),
            "state": "done",
            "failures": 0,
            "error": "",
            "updated_at": stamp(now()),
        }
        self._connection.change(lambda db: upsert(db, "subjects", row, "repo, agent, subject"))
