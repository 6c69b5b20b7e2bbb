"""What memory knows about runs as a whole, across repositories."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date

from lib.base.clock import today
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import insert, upsert


@dataclass(frozen=True)
class LastTurn:
    """How an agent's latest turn on a repository ended."""

    repo: str
    agent: str
    ended_at: str
    exit_code: int
    summary: str
    unfinished: list[dict[str, str]]
    """The work that was left. Each entry has a `subject`, a `status` and a `note`."""


class Runs:
    def __init__(self, connection: MemoryConnection) -> None:
        self._connection = connection

    def keep(self, turns: Sequence[LastTurn]) -> None:
        def write(database: Database) -> None:
            with database.transaction():
                for turn in turns:
                    row = {**asdict(turn), "unfinished": json.dumps(turn.unfinished)}
                    upsert(database, "turns", row | {"repo": turn.repo.lower()}, "repo, agent")

        self._connection.change(write)

    def last_turns(self, repo: str) -> list[LastTurn]:
        sql = "SELECT agent, ended_at, exit_code, summary, unfinished FROM turns WHERE repo = ?"
        return [
            LastTurn(repo, agent, ended_at, code, summary, json.loads(unfinished))
            for agent, ended_at, code, summary, unfinished in self._connection.read(
                sql, repo.lower()
            )
        ]

    def last_calls(self) -> dict[str, int]:
        """Map each repository to the id of its last model call today. A higher id is later."""
        sql = "SELECT repo, MAX(id) FROM calls WHERE day = ? GROUP BY repo"
        return {row[0]: row[1] for row in self._connection.read(sql, today())}

    def costs(self, first: date) -> dict[str, dict[str, float]]:
        """Return the dollars spent from `first` on, by UTC day and then by repository.

        The database answers this from an index alone.
        """
        sql = (
            "SELECT SUBSTR(created_at, 1, 10), repo, SUM(cost_usd) FROM reports "
            "WHERE created_at >= ? GROUP BY 1, 2"
        )
        days: dict[str, dict[str, float]] = {}
        for day, repo, cost in self._connection.read(sql, first.isoformat()):
            days.setdefault(day, {})[repo] = cost
        return days

    def unpriced(self, first: date) -> dict[str, dict[str, int]]:
        """Count the calls that `costs` leaves out, by UTC day and then by repository."""
        sql = (
            "SELECT day, repo, COUNT(*) FROM calls WHERE day >= ? AND made_at > '' "
            "AND COALESCE(cost_usd, 0) = 0 GROUP BY 1, 2"
        )
        days: dict[str, dict[str, int]] = {}
        for day, repo, calls in self._connection.read(sql, first.isoformat()):
            days.setdefault(day, {})[repo] = calls
        return days

    def alarms(self, scope: str) -> set[str]:
        return {
            text
            for (text,) in self._connection.read("SELECT text FROM alarms WHERE scope = ?", scope)
        }

    def set_alarms(self, scope: str, texts: set[str]) -> None:
        def write(database: Database) -> None:
            with database.transaction():
                database.run("DELETE FROM alarms WHERE scope = ?", (scope,))
                for text in texts:
                    insert(database, "alarms", {"scope": scope, "text": text})

        self._connection.change(write)
