"""What memory knows about each subject, and the table that holds it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from lib.base.clock import now, stamp
from lib.base.conversion import from_plain, to_plain
from lib.memory.database import Database
from lib.memory.rows import batches, marks, upsert

ONE_STEP_OF = "one step of "
"""It begins the version of stored effects after which the work goes on."""


class SubjectState(StrEnum):
    OPEN = "open"
    """The work is not finished. Its effects may be paid for and not yet published."""
    DONE = "done"
    PARKED = "parked"


@dataclass(frozen=True)
class Waiting:
    """Why work that we have looked at is not done yet."""

    since: datetime
    """When the work arose, or when we first met it. A new version of it keeps this time."""
    why: str
    calls: int = 0
    """If not 0, nothing is to be done or said until the caps have room for this many calls."""
    for_stranger: bool = False
    until: datetime | None = None
    """If set, nothing is to be done or said before this time."""
    urgency: int = 0
    is_untold: bool = False
    """The people concerned have yet to be told that it waits."""

    @property
    def is_restful(self) -> bool:
        """Whether we know when to try again, so that nothing need be read before then."""
        return bool(self.calls or self.until) and not self.is_untold


@dataclass(frozen=True)
class SubjectRecord:
    """What memory knows about one subject.

    Only the latest version is kept, so newer work replaces a stale post that is still waiting.
    """

    subject: str
    version: str
    state: SubjectState = SubjectState.OPEN
    effects: list[dict[str, Any]] | None = None
    failures: int = 0
    error: str = ""
    waiting: Waiting | None = None

    @property
    def version_of_work(self) -> str:
        return self.version.removeprefix(ONE_STEP_OF)

    @property
    def is_undecided(self) -> bool:
        return self.state is SubjectState.OPEN and self.effects is None

    @property
    def is_a_result(self) -> bool:
        """Whether the work is finished or paid for."""
        return self.state is SubjectState.DONE or self.effects is not None

    @property
    def why_parked(self) -> str:
        advice = "Fix that, then run with --retry-parked."
        return f"set aside after {self.failures} failures ({self.error}). {advice}"


_COLUMNS = ", ".join(field.name for field in fields(SubjectRecord))


class Subjects:
    """The rows of one agent in one repository. `Memory` decides who may write them."""

    def __init__(self, repo: str, agent: str) -> None:
        self._key = {"repo": repo, "agent": agent}

    def find(self, database: Database, subjects: Sequence[str]) -> dict[str, SubjectRecord]:
        return {
            found.subject: found
            for batch in batches(subjects)
            for found in self.select(database, f"subject IN ({marks(len(batch))})", batch)
        }

    def select(
        self, database: Database, condition: str, values: Sequence[str]
    ) -> list[SubjectRecord]:
        sql = f"SELECT {_COLUMNS} FROM subjects WHERE repo = ? AND agent = ? AND {condition}"
        rows = database.run(sql, [*self._key.values(), *values])
        return [
            SubjectRecord(
                subject,
                version,
                SubjectState(state),
                effects and json.loads(effects),
                failures,
                error,
                waiting and from_plain(json.loads(waiting), Waiting),
            )
            for subject, version, state, effects, failures, error, waiting in rows
        ]

    def write(self, database: Database, subject: SubjectRecord) -> None:
        row = {
            **self._key,
            **asdict(subject),
            "state": subject.state.value,
            "effects": None if subject.effects is None else json.dumps(subject.effects),
            "waiting": subject.waiting and json.dumps(to_plain(subject.waiting)),
            "updated_at": stamp(now()),
        }
        upsert(database, "subjects", row, "repo, agent, subject")


def differ(one: SubjectRecord | None, other: SubjectRecord | None) -> bool:
    """Compare two records.

    We compare only whether they have effects, and not the effects themselves, since a tuple comes
    back from JSON as a list.
    """
    first, second = (
        each and (each.version, each.state, each.failures, each.effects is None)
        for each in (one, other)
    )
    return first != second
