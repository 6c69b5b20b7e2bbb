"""What we have seen come of our work in one repository. The scorecard is counted from it.

Each thing has one row, under a name that never changes, so seeing it again counts nothing twice.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from lib.base.clock import stamp
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import batches, insert, marks, upsert


class Thing(StrEnum):
    FINDING = "finding"
    PULL = "pull"
    """A pull request that we opened."""
    POST = "post"
    OUTAGE = "outage"
    MARK = "mark"
    """A time in our watch of the repository: START or SWEEP."""


START, SWEEP = "start", "sweep"
OPEN, MERGED, CLOSED, UNKNOWN = "open", "merged", "closed", "unknown"


@dataclass(frozen=True)
class Observed:
    kind: Thing
    name: str
    agent: str
    thread: int
    began_at: str
    state: str = OPEN
    ended_at: str = ""
    facts: dict[str, Any] = field(default_factory=dict)


_COLUMNS = ", ".join(each.name for each in fields(Observed))
_KEY = "repo, kind, name"
Revision = Callable[[Observed | None], Observed | None]
"""Given a thing's row, if it has one, returns the row that it should have. None changes nothing."""


def note_start(database: Database, repo: str, time: datetime) -> None:
    """Record that we watch this repository from now on, unless we did already."""
    row = _row(repo, Observed(Thing.MARK, START, "", 0, stamp(time)))
    insert(database, "outcomes", row, "ON CONFLICT DO NOTHING")


def watched_repositories(connection: MemoryConnection) -> list[str]:
    """A name with `#` is that of a repository whose name another has taken."""
    return sorted(
        name for (name,) in connection.read("SELECT name FROM repositories") if "#" not in name
    )


class Outcomes:
    def __init__(self, connection: MemoryConnection, repo: str) -> None:
        self._connection, self._repo = connection, repo

    def revise(self, kind: Thing, revisions: Mapping[str, Revision]) -> None:
        """Change the rows of these names in one transaction, if any needs it."""

        def changes(database: Database) -> list[Observed]:
            known = {
                each.name: each
                for batch in batches([*revisions])
                for each in self._select(
                    database, f"kind = ? AND name IN ({marks(len(batch))})", [kind.value, *batch]
                )
            }
            pairs = (
                (known.get(name), revise(known.get(name))) for name, revise in revisions.items()
            )
            return [new for old, new in pairs if new and new != old]

        def write(database: Database) -> None:
            with database.transaction():
                for each in changes(database):
                    upsert(database, "outcomes", _row(self._repo, each), _KEY)

        if self._connection.lasts and self._connection.use(changes):
            self._connection.change(write)

    def mark(self, name: str) -> str:
        """The time of that mark, or nothing."""
        found = self._read("kind = ? AND name = ?", Thing.MARK.value, name)
        return found[0].began_at if found else ""

    def set_mark(self, name: str, time: datetime) -> None:
        self.revise(Thing.MARK, {name: lambda _: Observed(Thing.MARK, name, "", 0, stamp(time))})

    def findings_on(self, thread: int) -> list[Observed]:
        return self._read("thread = ? AND kind = ?", thread, Thing.FINDING.value)

    def unsettled_pulls(self) -> set[int]:
        """The pull requests that can still change a figure. A closed one may be reopened."""
        sql = "SELECT thread FROM outcomes WHERE repo = ? AND kind IN (?, ?) AND state IN (?, ?)"
        values = (Thing.FINDING.value, Thing.PULL.value, OPEN, CLOSED)
        return {number for (number,) in self._connection.read(sql, self._repo, *values)}

    def since(self, time: str) -> list[Observed]:
        """All that began or ended from that time on."""
        began = self._read("began_at >= ? AND kind <> ?", time, Thing.MARK.value)
        return began + self._read("ended_at >= ? AND began_at < ?", time, time)

    def _read(self, condition: str, *values: object) -> list[Observed]:
        return self._connection.use(lambda database: self._select(database, condition, values))

    def _select(
        self, database: Database, condition: str, values: Sequence[object]
    ) -> list[Observed]:
        sql = f"SELECT {_COLUMNS} FROM outcomes WHERE repo = ? AND {condition}"
        return [
            Observed(Thing(kind), name, agent, thread, began_at, state, ended_at, json.loads(facts))
            for kind, name, agent, thread, began_at, state, ended_at, facts in database.run(
                sql, [self._repo, *values]
            )
        ]


def _row(repo: str, seen: Observed) -> dict[str, Any]:
    return {"repo": repo, **asdict(seen), "kind": seen.kind.value, "facts": json.dumps(seen.facts)}
