"""The model calls of all who share the memory. The daily caps and the spending are counted here."""

from collections.abc import Callable
from dataclasses import dataclass

from lib.base.clock import now, stamp, today
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.rows import insert


@dataclass(frozen=True)
class Today:
    calls: int
    for_strangers: int
    cost_usd: float
    """A call that has not ended, or whose run was killed, counts as the average of the last 50."""


@dataclass(frozen=True)
class Spending:
    calls: int
    unpriced: int
    """The calls whose cost nobody told us: they were cut off, or their model has no price."""
    cost_usd: float


class Calls:
    def __init__(self, connection: MemoryConnection, repo: str, agent: str) -> None:
        self._connection, self._key = connection, {"repo": repo, "agent": agent}

    def today(self) -> Today:
        return self._connection.use(_today)

    def reserve(
        self, count: int, stranger: bool, refusal: Callable[[Today], Exception | None]
    ) -> list[int | None]:
        """Count calls before they are made, so that a crash counts too, and return their ids.

        If `refusal` returns an error, that is raised and nothing is counted. No other thread or pod
        can reserve between that check and the count.
        """
        is_counted = self._connection.lasts and not self._connection.read_only
        row = {**self._key, "day": today(), "stranger": int(stranger)}

        def write(database: Database) -> Exception | list[int | None]:
            with database.transaction():
                return refusal(_today(database)) or [
                    insert(database, "calls", row, "RETURNING id")[0][0] for _ in range(count)
                ]

        reserved = self._connection.use(write) if is_counted else refusal(self.today())
        if isinstance(reserved, Exception):
            raise reserved
        return reserved or [None] * count

    def give_back(self, call: int | None) -> None:
        if call is not None:
            self._connection.use(lambda db: db.run("DELETE FROM calls WHERE id = ?", (call,)))

    def begin(self, call: int | None, agent: str) -> None:
        """A reserved call is about to be made. `agent` is the name that its report will bear."""
        if call is not None:
            sql = "UPDATE calls SET made_for = ?, made_at = ? WHERE id = ?"
            self._connection.use(lambda database: database.run(sql, (agent, stamp(now()), call)))

    def spending(self, since: str) -> dict[str, Spending]:
        """What each agent has spent in this repository, even in runs that were killed."""
        sql = (
            "SELECT made_for, COUNT(*), COUNT(NULLIF(cost_usd, 0)), SUM(cost_usd) FROM calls "
            "WHERE repo = ? AND made_at >= ? GROUP BY made_for"
        )
        return {
            agent: Spending(calls, calls - priced, cost or 0.0)
            for agent, calls, priced, cost in self._connection.read(sql, self._key["repo"], since)
        }

    def set_cost(self, call: int | None, cost_usd: float) -> None:
        if call is not None:
            sql = "UPDATE calls SET cost_usd = ? WHERE id = ?"
            self._connection.use(lambda database: database.run(sql, (cost_usd, call)))


def _today(database: Database) -> Today:
    sql = "SELECT COUNT(*), SUM(stranger), COUNT(cost_usd), SUM(cost_usd) FROM calls WHERE day = ?"
    ((calls, for_strangers, ended, cost),) = database.run(sql, (today(),))
    usual = 0.0
    if ended < calls:
        latest = "SELECT cost_usd FROM calls WHERE cost_usd IS NOT NULL ORDER BY id DESC LIMIT 50"
        usual = database.run(f"SELECT AVG(cost_usd) FROM ({latest}) AS latest")[0][0] or 0.0
    return Today(calls, for_strangers or 0, (cost or 0.0) + (calls - ended) * usual)
