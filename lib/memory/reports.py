"""Each report about one repository, with what it cost and the inputs to replay it from."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any

from lib.base.clock import now, stamp
from lib.base.usage import Usage
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import insert

STORED_USAGE = [each.name for each in fields(Usage) if each.name not in ("engine", "unpriced")]
_CALLED_WRONG = "SELECT report_id FROM lessons WHERE standing = 'active' AND report_id IS NOT NULL"
_HAS_INPUTS = "EXISTS (SELECT 1 FROM inputs WHERE report_id = reports.id)"


@dataclass(frozen=True)
class Report:
    """What an agent made of one subject: the model's answer, the effects and the cost."""

    agent: str
    subject: str
    version: str
    answer: dict[str, Any] | None
    effects: list[dict[str, Any]]
    topics: list[str]
    usage: Usage
    created_at: str = field(default_factory=lambda: stamp(now()))
    id: int = 0


@dataclass(frozen=True)
class Tally:
    """One agent's totals over a period."""

    agent: str
    reports: int
    rejected: int
    cost_usd: float


class Reports:
    def __init__(self, connection: MemoryConnection, repo: str) -> None:
        self._connection, self._repo = connection, repo

    def write(self, database: Database, report: Report, case: dict[str, Any] | None) -> None:
        """Store a report, and the `case` to replay it from, in the caller's transaction."""
        row = {
            "repo": self._repo,
            **{name: getattr(report, name) for name in ("agent", "subject", "version")},
            "created_at": report.created_at,
            "answer": None if report.answer is None else json.dumps(report.answer),
            "effects": json.dumps(report.effects),
            "topics": json.dumps(report.topics),
            **{name: asdict(report.usage)[name] for name in STORED_USAGE},
        }
        ((number,),) = insert(database, "reports", row, "RETURNING id")
        if case:
            packed = base64.b64encode(zlib.compress(json.dumps(case).encode())).decode()
            kept = {"report_id": number, "created_at": report.created_at, "packed": packed}
            insert(database, "inputs", kept)

    def case(self, report_id: int) -> dict[str, Any] | None:
        """Return the stored inputs of a report, or None if they are not kept."""
        rows = self._connection.read("SELECT packed FROM inputs WHERE report_id = ?", report_id)
        return json.loads(zlib.decompress(base64.b64decode(rows[0][0]))) if rows else None

    def get(self, report_id: int) -> Report | None:
        return next(iter(self._select("id = ?", [report_id], 1)), None)

    def latest(self, most: int, agent: str = "", subject: str = "") -> list[Report]:
        given = {name: value for name, value in (("agent", agent), ("subject", subject)) if value}
        condition = " AND ".join(f"{name} = ?" for name in given) or "TRUE"
        return self._select(condition, list(given.values()), most)

    def replayable(self, wrong: bool, most: int, agent: str = "") -> list[Report]:
        """List the latest reports whose inputs are kept.

        `wrong` chooses between the reports that a maintainer called wrong and all the others.
        """
        condition = f"id {'' if wrong else 'NOT'} IN ({_CALLED_WRONG}) AND {_HAS_INPUTS}"
        if agent:
            return self._select(f"{condition} AND agent = ?", [agent], most)
        return self._select(condition, [], most)

    def tallies(self, since: datetime) -> list[Tally]:
        """Total each agent's reports from `since` on, counting only those that asked a model."""
        sql = (
            "SELECT agent, COUNT(*), SUM(rejected), SUM(cost_usd) FROM reports "
            "WHERE repo = ? AND created_at >= ? AND calls > 0 GROUP BY agent ORDER BY agent"
        )
        return [Tally(*row) for row in self._connection.read(sql, self._repo, stamp(since))]

    def drop_old_inputs(self, before: datetime) -> None:
        """Delete this repository's old inputs, except those of reports that were called wrong."""
        old = (
            f"FROM inputs WHERE created_at < ? AND report_id NOT IN ({_CALLED_WRONG}) "
            "AND EXISTS (SELECT 1 FROM reports WHERE id = inputs.report_id AND repo = ?)"
        )
        values = (stamp(before), self._repo)
        if self._connection.read(f"SELECT 1 {old} LIMIT 1", *values):
            self._connection.change(lambda database: database.run(f"DELETE {old}", values))

    def _select(self, condition: str, values: Sequence[object], most: int) -> list[Report]:
        sql = (
            f"SELECT id, created_at, agent, subject, version, answer, effects, topics, "
            f"{', '.join(STORED_USAGE)} FROM reports WHERE repo = ? AND {condition} "
            "ORDER BY id DESC LIMIT ?"
        )
        return [
            Report(
                agent,
                subject,
                version,
                json.loads(answer or "null"),
                json.loads(effects),
                json.loads(topics),
                Usage(**dict(zip(STORED_USAGE, usage, strict=True))),
                created_at,
                number,
            )
            for number, created_at, agent, subject, version, answer, effects, topics, *usage in (
                self._connection.read(sql, self._repo, *values, most)
            )
        ]
