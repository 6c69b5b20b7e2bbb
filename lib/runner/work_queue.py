"""The order in which work gets the model: by urgency, with the repositories taking turns."""

import heapq
import itertools
import random
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import now
from lib.task.agent import Urgency

LONG_WAIT = timedelta(hours=6)
_EVERY = 4
"""One turn in this many goes to the oldest work that has had a long wait. If such work simply
became more urgent, a backlog would keep a new failed deploy from the model."""


@dataclass(frozen=True)
class Step:
    """How one run of a job ended."""

    made_a_call: bool = False
    goes_on: bool = False


@dataclass(eq=False)
class Job:
    """One agent's work on one subject, which may need the model."""

    repo: str
    name: tuple[str, str]
    """The agent and the subject."""
    urgency: Urgency
    since: datetime
    lanes: Sequence[str]
    after: Sequence["Job"]
    prepare: Callable[[ExitStack], Callable[[], Step]]
    """It puts the lock and the clone that it needs on the stack, and returns the step to take."""
    drop: Callable[[], None]
    """Called in place of `prepare` if a later tick takes the work over."""


class WorkQueue:
    """It is not safe for several threads. The pool guards it."""

    def __init__(self, last_calls: Mapping[str, int], calls_today: int) -> None:
        """`last_calls` has the id of each repository's last call today. A higher id is later."""
        self._served: dict[str, float] = dict(last_calls)
        self._clock = itertools.count(max(last_calls.values(), default=0) + 1)
        self._turns = calls_today
        self._lines: dict[Urgency, dict[str, OrderedDict[Job, None]]] = {u: {} for u in Urgency}
        self._long_waiting: list[tuple[datetime, int, Job]] = []
        self._running: dict[Job, float] = {}
        """Each with the time at which its repository was last served before it."""

    def add(self, job: Job) -> None:
        # Equals draw lots, or with no memory the same repository would always come last.
        self._served.setdefault(job.repo, -random.random())
        self._lines[job.urgency].setdefault(job.repo, OrderedDict())[job] = None
        if now() - job.since >= LONG_WAIT:
            heapq.heappush(self._long_waiting, (job.since, next(self._clock), job))

    def take(self) -> Job | None:
        """The next job that can start now, if there is one."""
        is_their_turn = self._turns % _EVERY == _EVERY - 1
        if job := (self._longest_waiting() if is_their_turn else None) or self._most_urgent():
            self._remove(job)
            self._running[job] = self._served[job.repo]
            self._served[job.repo] = next(self._clock)
            self._turns += 1
        return job

    def end(self, job: Job, step: Step) -> None:
        served_before = self._running.pop(job)
        if not step.made_a_call:  # then it has used up nobody's turn
            self._turns -= 1
            if not self.under_way(job.repo):
                self._served[job.repo] = served_before
        if step.goes_on:
            self.add(job)
            self._lines[job.urgency][job.repo].move_to_end(job, last=False)

    def under_way(self, repo: str) -> list[Job]:
        return [job for job in self._running if job.repo == repo]

    def withdraw(self, repo: str) -> list[Job]:
        """Remove and return a repository's jobs that have not started."""
        jobs = [job for lines in self._lines.values() for job in lines.pop(repo, ())]
        if jobs:  # each holds all that its tick has read, and `agent watch` may never run dry
            self._long_waiting = [each for each in self._long_waiting if each[-1].repo != repo]
            heapq.heapify(self._long_waiting)
        return jobs

    def _most_urgent(self) -> Job | None:
        for lines in self._lines.values():
            for repo in sorted(lines, key=self._served.__getitem__):
                if job := next(filter(self._can_start, lines[repo]), None):
                    return job
        return None

    def _longest_waiting(self) -> Job | None:
        while self._long_waiting:
            *_, job = self._long_waiting[0]
            if self._is_waiting(job):
                return job if self._can_start(job) else None
            heapq.heappop(self._long_waiting)
        return None

    def _can_start(self, job: Job) -> bool:
        if any(self._is_waiting(earlier) or earlier in self._running for earlier in job.after):
            return False
        return not any(
            lane in other.lanes for other in self.under_way(job.repo) for lane in job.lanes
        )

    def _is_waiting(self, job: Job) -> bool:
        return job in self._lines[job.urgency].get(job.repo, ())

    def _remove(self, job: Job) -> None:
        lines = self._lines[job.urgency]
        del lines[job.repo][job]
        if not lines[job.repo]:
            del lines[job.repo]
