"""What one agent remembers about one repository. Every method is safe with no database."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from lib.base.clock import now, parse_time, stamp
from lib.base.conversion import from_plain, to_plain
from lib.base.errors import Wait
from lib.base.secrets import Secrets
from lib.memory.calls import Calls
from lib.memory.config_copy import ConfigCopy
from lib.memory.connect import MemoryConnection
from lib.memory.database import Database, Hold
from lib.memory.drafts import Drafts
from lib.memory.lessons import Lessons
from lib.memory.outbox import Outbox
from lib.memory.outcomes import Outcomes
from lib.memory.posts import RecentPosts
from lib.memory.reports import Report, Reports
from lib.memory.rows import batches, marks, upsert
from lib.memory.runs import Runs

PARK_AFTER = 3
PARK_AFTER_IN_AN_OUTAGE = 20
"""This is some hours of ticks. A server that fails longer probably fails on this one post."""
_HORIZON = "horizon"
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
    def why_parked(self) -> str:
        advice = "Fix that, then run with --retry-parked."
        return f"set aside after {self.failures} failures ({self.error}). {advice}"


_COLUMNS = ", ".join(field.name for field in fields(SubjectRecord))


class LockLost(Wait):
    """Our lock ended with a connection to the database, and another run has taken over."""


class Memory:
    def __init__(
        self, connection: MemoryConnection, secrets: Secrets, repo: str, agent: str
    ) -> None:
        self._connection, self._secrets = connection, secrets
        self._key = {"repo": repo.lower(), "agent": agent}
        self.reports, self.lessons = (
            Reports(connection, repo.lower()),
            Lessons(connection, repo.lower()),
        )
        self.posts = RecentPosts(connection, repo.lower())
        self.config = ConfigCopy(connection, secrets, repo.lower())
        self.drafts = Drafts(connection, repo.lower())
        self.outcomes = Outcomes(connection, repo.lower())
        self.outbox = Outbox(connection)
        self.calls = Calls(connection, repo.lower(), agent)
        self._lock_name = " ".join(self._key.values())
        self._holders: list[None] = []  # threads can share a list, which they cannot a number
        self._is_overtaken = False
        self._seen: dict[str, SubjectRecord | None] = {}
        """Each subject as this run last read or wrote it. Comparing shows another run's changes."""

    @property
    def lasts(self) -> bool:
        return self._connection.lasts

    def has_run(self, agent: str, since: datetime) -> bool:
        """Whether a turn of that agent has ended in this repository since then."""
        turns = Runs(self._connection).last_turns(self._key["repo"])
        return any(turn.agent == agent and turn.ended_at >= stamp(since) for turn in turns)

    @contextmanager
    def lock(self) -> Iterator[bool]:
        """Take the lock for this repository and agent, and yield whether we got it.

        The threads of one process share it.
        """
        if self._connection.read_only:
            yield True
        elif self._connection.try_lock(self._lock_name):
            if not self._holders:
                self._is_overtaken, self._seen = False, {}
            self._holders.append(None)
            try:
                yield True
            finally:
                self._holders.pop()
                self._connection.unlock(self._lock_name)
        else:
            yield False

    def confirm_lock(self) -> None:
        """Call this before paying or posting. It raises if the work is no longer this run's."""
        if not self._connection.read_only and not self._connection.use(self._has_the_lock):
            raise LockLost("the connection to the database broke, and another run took over")

    def recall(self, subjects: Sequence[str]) -> dict[str, SubjectRecord]:
        found = self._connection.use(lambda database: self._find(database, subjects))
        for name in subjects:
            self._seen.setdefault(name, found.get(name))
        return found

    def unpublished(self, state: SubjectState) -> list[SubjectRecord]:
        condition = "state = ? AND effects IS NOT NULL ORDER BY updated_at"
        found = self._connection.use(
            lambda database: self._select(database, condition, [state.value])
        )
        self._seen.update((stored.subject, stored) for stored in found)
        return found

    def unfinished(self) -> list[SubjectRecord]:
        """The work that waits, has failed or is parked, and has no effects yet."""
        states = [SubjectState.OPEN.value, SubjectState.PARKED.value]
        condition = "state IN (?, ?) AND effects IS NULL ORDER BY updated_at"
        return self._connection.use(lambda database: self._select(database, condition, states))

    def wait(self, subject: SubjectRecord, waiting: Waiting) -> SubjectRecord:
        waiting = replace(waiting, why=self._secrets.scrub(waiting.why))
        if (kept := replace(subject, waiting=waiting)) != subject:
            self._keep(kept)
        return kept

    def settle(self, subject: str, version: str) -> None:
        """Record that nothing is left to do for this version of the subject."""
        self._keep(SubjectRecord(subject, version, SubjectState.DONE))

    def save(
        self, subject: SubjectRecord, report: Report | None, case: dict[str, Any] | None
    ) -> None:
        """Keep a report, and its effects for the next run should this one not publish them.

        The caller has scrubbed all three, with the repository's own credential shapes too.
        """
        self._keep(subject, report, case)

    def note(self, report: Report) -> None:
        """Keep what was spent on work that came to no effects."""
        self._connection.change(lambda database: self.reports.write(database, report, None))

    def horizon(self) -> datetime | None:
        """Return the time before which all of this agent's work is done, if we know one."""
        found = self.recall([_HORIZON]).get(_HORIZON)
        return parse_time(found.version) if found else None

    def upgraded_at(self, version: int) -> datetime | None:
        """Return when the memory got this format, if an earlier release had used it before."""
        query = "SELECT applied_at FROM migrations WHERE version IN (?, ?) ORDER BY version"
        before, then = (row[0] for row in self._connection.read(query, version - 1, version))
        return parse_time(then) if before != then else None

    def set_horizon(self, time: datetime) -> None:
        self.settle(_HORIZON, stamp(time))

    def fail(
        self, subject: SubjectRecord, error: str, park_after: int = PARK_AFTER
    ) -> SubjectRecord:
        failures = subject.failures + 1
        state = SubjectState.PARKED if failures >= park_after else SubjectState.OPEN
        failed = replace(subject, state=state, failures=failures, error=self._secrets.scrub(error))
        self._keep(failed)
        return failed

    def _has_the_lock(self, database: Database) -> bool:
        """Return whether we still hold the lock, and no other run has worked here meanwhile.

        If one has, all that we have read may be out of date.
        """
        hold = database.hold(self._lock_name)
        if hold is Hold.RETAKEN:
            seen = {name: was for name, was in self._seen.copy().items() if name != _HORIZON}
            found = self._find(database, [*seen])
            self._is_overtaken |= any(_differ(found.get(name), was) for name, was in seen.items())
        self._is_overtaken |= hold is Hold.LOST
        return not self._is_overtaken

    def _may_replace(self, database: Database, subject: SubjectRecord) -> bool:
        """Return whether we may overwrite a subject's record.

        What another run has finished or paid for may be replaced only by a result of the run that
        holds the lock.
        """
        if self._has_the_lock(database) and _is_a_result(subject):
            return True
        stored = self._find(database, [subject.subject]).get(subject.subject)
        return not (
            _is_a_result(stored) and _differ(stored, self._seen.get(subject.subject, stored))
        )

    def _find(self, database: Database, subjects: Sequence[str]) -> dict[str, SubjectRecord]:
        return {
            found.subject: found
            for batch in batches(subjects)
            for found in self._select(database, f"subject IN ({marks(len(batch))})", batch)
        }

    def _select(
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

    def _keep(
        self,
        subject: SubjectRecord,
        report: Report | None = None,
        case: dict[str, Any] | None = None,
    ) -> None:
        row = {
            **self._key,
            **asdict(subject),
            "state": subject.state.value,
            "effects": None if subject.effects is None else json.dumps(subject.effects),
            "waiting": subject.waiting and json.dumps(to_plain(subject.waiting)),
            "updated_at": stamp(now()),
        }

        def write(database: Database) -> bool:
            with database.transaction():
                if is_written := self._may_replace(database, subject):
                    upsert(database, "subjects", row, "repo, agent, subject")
                if report:
                    self.reports.write(database, report, case)
            return is_written

        if not self._connection.read_only and self._connection.use(write):
            self._seen[subject.subject] = subject


def _is_a_result(subject: SubjectRecord | None) -> bool:
    return subject is not None and (
        subject.state is SubjectState.DONE or subject.effects is not None
    )


def _differ(one: SubjectRecord | None, other: SubjectRecord | None) -> bool:
    """Compare two records.

    We compare only whether they have effects, and not the effects themselves, since a tuple comes
    back from JSON as a list.
    """
    first, second = (
        each and (each.version, each.state, each.failures, each.effects is None)
        for each in (one, other)
    )
    return first != second
