"""What the last visit to each repository found. While nothing changes there, it still holds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import ValidationError

from lib.base.clock import BEGINNING, now, parse_time, stamp
from lib.base.conversion import from_plain, to_plain
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import batches, marks, upsert


@dataclass(frozen=True, slots=True)
class RestingTurn:
    """How an agent's turn ended, when it had nothing to do or all its work had to wait."""

    agent: str
    note: str
    items: list[tuple[str, str, str]]
    """The subject, the status and the note of each."""
    has_reminders: bool


@dataclass(frozen=True, slots=True)
class LastVisit:
    at: datetime = BEGINNING
    active_at: datetime = BEGINNING
    """When something last happened in the repository, or we last had work there."""
    signs: str = ""
    """What the quick look showed just before. Empty if the next tick must visit in any case."""
    needed_at: datetime = BEGINNING
    wanted_at: datetime = BEGINNING
    """Even with no change, a visit is wanted from one time on, and needed from the other."""
    turns: list[RestingTurn] = field(default_factory=list)
    urgency: int | None = None
    """That of the most urgent work that waits for the model, if any does."""
    waiting_since: datetime | None = None
    only_strangers_wait: bool = False


@dataclass(frozen=True, slots=True)
class LastLook:
    at: datetime = BEGINNING
    """When that tick began, so that the next can tell how far apart ticks are."""
    visit: LastVisit = field(default_factory=LastVisit)


class Looks:
    def __init__(
        self, connection: MemoryConnection, agents: Sequence[str], began: datetime
    ) -> None:
        """Schedules that run different agents may share a memory, so each has its own rows."""
        self._connection, self._agents = connection, " ".join(agents)
        self._began = stamp(began)

    def recall(self, repos: Sequence[str]) -> dict[str, LastLook]:
        sql = "SELECT repo, looked_at, visit FROM looks WHERE agents = ? AND repo IN"
        return {
            repo: LastLook(parse_time(at), _read(visit))
            for batch in batches(repos)
            for repo, at, visit in self._connection.read(
                f"{sql} ({marks(len(batch))})", self._agents, *batch
            )
        }

    def keep(self, repo: str, visit: LastVisit) -> None:
        row = {"agents": self._agents, "repo": repo, "looked_at": self._began}
        row["visit"] = json.dumps(to_plain(visit))
        self._connection.change(lambda database: upsert(database, "looks", row, "agents, repo"))

    def found_unchanged(self, repos: Sequence[str]) -> None:
        """The agents' last turns there count as having ended again, in the same way."""
        time, agents = stamp(now()), self._agents.split()

        def write(database: Database) -> None:
            for batch in batches(repos):
                among = f"repo IN ({marks(len(batch))})"
                looks = f"UPDATE looks SET looked_at = ? WHERE agents = ? AND {among}"
                database.run(looks, [self._began, self._agents, *batch])
                turns = f"UPDATE turns SET ended_at = ? WHERE agent IN ({marks(len(agents))})"
                database.run(f"{turns} AND {among}", [time, *agents, *batch])

        if repos:
            self._connection.change(write)


def _read(visit: str) -> LastVisit:
    """A record that another release wrote in another form only costs one full visit."""
    try:
        return from_plain(json.loads(visit), LastVisit)
    except ValidationError:
        return LastVisit()
