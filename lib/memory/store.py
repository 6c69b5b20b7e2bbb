"""What one agent remembers about one repository. Every method is safe with no database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from lib.base.clock import parse_time, stamp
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
from lib.memory.runs import Runs
from lib.memory.subjects import SubjectRecord, Subjects, SubjectState, Waiting, differ

PARK_AFTER = 3
PARK_AFTER_IN_AN_OUTAGE = 20
"""This is some hours of ticks. A server that fails longer probably fails on this one post."""
_HORIZON = "horizon"


class LockLost(Wait):
    """Our lock ended with a connection to the database, and another run has taken over."""


class Memory:
    def __init__(
        self, connection: MemoryConnection, secrets: Secrets, repo: str, agent: str
    ) -> None:
        self._connection, self._secrets = connection, secrets
        self._repo, self._subjects = repo.lower(), Subjects(repo.lower(), agent)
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
        self._lock_name = f"{repo.lower()} {agent}"
        self._holders: list[None] = []  # threads can share a list, which they cannot a number
        self._is_overtaken = False
        self._seen: dict[str, SubjectRecord | None] = {}
        """Each subject as this run last read or wrote it. Comparing shows another run's changes."""

    @property
    def lasts(self) -> bool:
        return self._connection.lasts

    def has_run(self, agent: str, since: datetime) -> bool:
        """Whether a turn of that agent has ended in this repository since then."""
        turns = Runs(self._connection).last_turns(self._repo)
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
        found = self._connection.use(lambda database: self._subjects.find(database, subjects))
        for name in subjects:
            self._seen.setdefault(name, found.get(name))
        return found

    def unpublished(self, state: SubjectState) -> list[SubjectRecord]:
        condition = "state = ? AND effects IS NOT NULL ORDER BY updated_at"
        found = self._connection.use(
            lambda database: self._subjects.select(database, condition, [state.value])
        )
        self._seen.update((stored.subject, stored) for stored in found)
        return found

    def unfinished(self) -> list[SubjectRecord]:
        """The work that waits, has failed or is parked, and has no effects yet."""
        states = [SubjectState.OPEN.value, SubjectState.PARKED.value]
        condition = "state IN (?, ?) AND effects IS NULL ORDER BY updated_at"
        return self._connection.use(
            lambda database: self._subjects.select(database, condition, states)
        )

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
            found = self._subjects.find(database, [*seen])
            self._is_overtaken |= any(differ(found.get(name), was) for name, was in seen.items())
        self._is_overtaken |= hold is Hold.LOST
        return not self._is_overtaken

    def _may_replace(self, database: Database, subject: SubjectRecord) -> bool:
        """Return whether we may overwrite a subject's record.

        What another run has finished or paid for may be replaced only by a result of the run that
        holds the lock.
        """
        if self._has_the_lock(database) and subject.is_a_result:
            return True
        stored = self._subjects.find(database, [subject.subject]).get(subject.subject)
        is_changed = differ(stored, self._seen.get(subject.subject, stored))
        return not (stored and stored.is_a_result and is_changed)

    def _keep(
        self,
        subject: SubjectRecord,
        report: Report | None = None,
        case: dict[str, Any] | None = None,
    ) -> None:
        def write(database: Database) -> bool:
            with database.transaction():
                if is_written := self._may_replace(database, subject):
                    self._subjects.write(database, subject)
                if report:
                    self.reports.write(database, report, case)
            return is_written

        if not self._connection.read_only and self._connection.use(write):
            self._seen[subject.subject] = subject
