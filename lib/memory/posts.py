"""The posts that we wrote lately, and the lists of GitHub's in which each belongs."""

from datetime import timedelta

from lib.base.clock import now, stamp
from lib.github.lag import Written, lists_holding
from lib.github.records import Json, api_path
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import upsert

_KEPT_FOR = timedelta(hours=1)
"""This is far longer than a list lags. During it, a deleted post costs us one more request."""


class RecentPosts:
    def __init__(self, connection: MemoryConnection, repo: str) -> None:
        self._connection, self._repo = connection, repo

    def keep(self, post: Json) -> None:
        """Call this with GitHub's reply to each write of a post."""
        written = Written(post["id"], api_path(post), post.get("updated_at", ""))
        row = {"repo": self._repo, **vars(written), "written_at": stamp(now())}
        rows = [row | {"list": name} for name in lists_holding(post)]

        def write(database: Database) -> None:
            with database.transaction():
                old = "DELETE FROM posts WHERE repo = ? AND written_at < ?"
                database.run(old, (self._repo, stamp(now() - _KEPT_FOR)))
                for each in rows:
                    upsert(database, "posts", each, "repo, list, id")

        self._connection.change(write)

    def in_list(self, name: str) -> list[Written]:
        sql = (
            "SELECT id, path, updated_at FROM posts "
            "WHERE repo = ? AND list = ? AND written_at >= ? ORDER BY id"
        )
        rows = self._connection.read(sql, self._repo, name, stamp(now() - _KEPT_FOR))
        return [Written(*row) for row in rows]
