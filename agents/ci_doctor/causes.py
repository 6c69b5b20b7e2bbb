"""Sort a head's failed jobs by how they failed, and explain what needs no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum

from agents.ci_doctor.base import Base, OnBase
from agents.ci_doctor.record import Diagnosed
from lib.base.clock import now
from lib.ci.flakes import Sighting, flaky_failures
from lib.ci.readings import JobFailure, Readings
from lib.evidence.quotes import Citation
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.task import Task

_HISTORY = timedelta(days=14)
_MOST_FLAKY_TRIES = 2
"""What fails more often than this in a row is no longer taken for a flake."""


class Kind(StrEnum):
    """In the order in which the comment lists them: what the author must act on comes first."""

    CHANGE = "change"
    UNCLEAR = "unclear"
    OPEN = "open"
    """Only the model could tell, and it has not been asked."""
    ELSEWHERE = "elsewhere"
    BASE = "base"
    FLAKY = "flaky"
    TRANSIENT = "transient"
    UNREAD = "unread"


@dataclass(frozen=True)
class Cause:
    """The jobs that failed in one way, and what we know about that."""

    kind: Kind
    failures: Sequence[JobFailure]
    on_base: OnBase | None = None
    sightings: Sequence[Sighting] = ()
    """When it has failed and then passed."""
    tries: int = 1
    """How often a flake has now failed in a row."""
    diagnosed: Diagnosed | None = None
    is_line_gone: bool = False
    """The line that the diagnosis blamed has left the diff, and the failure is still there."""

    @property
    def way(self) -> str:
        return self.failures[0].way

    @property
    def line(self) -> Citation | None:
        return self.failures[0].reading.line

    @property
    def attempts(self) -> list[str]:
        return sorted({f"{each.run.id}/{each.run.attempt}" for each in self.failures})

    @property
    def is_by_rule(self) -> bool:
        return self.failures[0].reading.is_transient


def sort_out(
    failures: Sequence[JobFailure],
    ruled: Mapping[str, Sequence[str]],
    pull: Pull,
    readings: Readings,
    repo: Repo,
    task: Task,
) -> list[Cause]:
    """`ruled` has the attempts in which each transient failure first came. A rule loses its hold
    when the same failure comes again."""
    by_way: dict[str, list[JobFailure]] = {}
    for failure in failures:
        by_way.setdefault(failure.way, []).append(failure)
    since = now() - _HISTORY
    base = Base(pull, since, readings, repo)

    def explained(cause: Cause) -> Cause:
        first = cause.failures[0]
        if not cause.way:
            return replace(cause, kind=Kind.UNREAD)
        on_base = base.failing_as(first)
        if not on_base or on_base.ended_by:
            flakes = flaky_failures(repo, task, since, first.run.workflow_id)
            known = (each for flake in flakes for each in flake.sightings)
            seen = [each for each in known if first.is_like(each.fingerprint, each.job)]
            if seen and (tries := readings.times_in_a_row(first)) <= _MOST_FLAKY_TRIES:
                return replace(cause, kind=Kind.FLAKY, sightings=seen, tries=tries)
        if on_base:
            return replace(cause, kind=Kind.BASE, on_base=on_base)
        is_first_time = cause.way not in ruled or {*ruled[cause.way]} & {*cause.attempts}
        if cause.is_by_rule and is_first_time:
            return replace(cause, kind=Kind.TRANSIENT)
        return cause if first.reading.has_log else replace(cause, kind=Kind.UNREAD)

    return [explained(Cause(Kind.OPEN, same)) for same in by_way.values()]
