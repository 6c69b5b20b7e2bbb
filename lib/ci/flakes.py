"""A repository's flaky failures: those of a job that failed, and then passed on the same commit."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from lib.base.conversion import from_plain, to_plain
from lib.ci.deploys import FAILED
from lib.ci.failures import FailedJob
from lib.ci.readings import Readings
from lib.github.runs import Job, Run
from lib.logs.fingerprint import combined
from lib.repo.repo import Repo
from lib.task.task import Task

MOST_COMMITS = 30
"""We look into the jobs of this many commits on which a workflow was tried again."""
_MOST_RUNS_OF_A_COMMIT = 4
_MOST_LOGS_OF_A_COMMIT = 5


@dataclass(frozen=True)
class Sighting:
    """One time that a job failed and then passed."""

    fingerprint: str
    workflow: str
    job: str
    line: str
    sha: str
    failed_url: str
    passed_url: str


@dataclass(frozen=True)
class Flake:
    """One way of failing. All but `sightings` describe the latest time that it happened."""

    fingerprint: str
    workflow: str
    job: str
    line: str
    """The log's most telling line."""
    url: str
    """The job that failed."""
    sightings: Sequence[Sighting]
    """One for each commit, newest first."""

    @property
    def count(self) -> int:
        """On how many commits it failed and then passed. There may be more beyond our bounds."""
        return len(self.sightings)


def flaky_failures(
    repo: Repo,
    task: Task,
    since: datetime,
    first: int = 0,
    should_stop: Callable[[], bool] = lambda: False,
) -> list[Flake]:
    """The flakes in the latest thousand runs, from `since` on, the most frequent first.

    `first` is the id of a workflow whose commits are looked into before those of the others.
    `should_stop` is asked before each commit.
    """
    retried = sorted(_retried(repo.actions.latest(since), since), key=lambda runs: -runs[-1].id)
    chosen = sorted(retried, key=lambda runs: runs[0].workflow_id != first)[:MOST_COMMITS]
    by_way: dict[str, dict[str, Sighting]] = defaultdict(dict)
    for runs in sorted(chosen, key=lambda runs: runs[-1].updated_at, reverse=True):
        if should_stop():
            break
        for seen in _sightings(runs, repo, task):
            by_way[seen.fingerprint].setdefault(seen.sha, seen)
    flakes = [_flake([*by_commit.values()]) for by_commit in by_way.values()]
    return sorted(flakes, key=lambda flake: -flake.count)


def _flake(sightings: list[Sighting]) -> Flake:
    last = sightings[0]
    return Flake(last.fingerprint, last.workflow, last.job, last.line, last.failed_url, sightings)


def _retried(runs: Sequence[Run], since: datetime) -> Iterator[list[Run]]:
    """Each workflow's finished runs on one commit, oldest first, where a job may have failed and
    run again. GitHub lists only a run's last attempt, so any re-run may hide a failure.

    Two runs are tries of one thing only if a push or a schedule started both. Any other event
    brings more than the commit: a corrected title, a newer base to merge with, other inputs.
    """
    tries: dict[object, list[Run]] = defaultdict(list)
    for run in runs:
        if run.conclusion and run.updated_at >= since:
            given = run.event if run.event in ("push", "schedule") else run.id
            tries[run.workflow_id, run.sha, run.branch, given].append(run)
    for same in tries.values():
        suspects = [
            index
            for index, run in enumerate(same)
            if run.attempt > 1 or (run.conclusion in FAILED and run is not same[-1])
        ]
        if suspects:  # a scheduled workflow has many runs on one commit
            yield same[: suspects[-1] + 2][-_MOST_RUNS_OF_A_COMMIT:]


@dataclass(frozen=True)
class _Kept:
    sightings: list[Sighting]


def _sightings(runs: Sequence[Run], repo: Repo, task: Task) -> list[Sighting]:
    name = "flakes of " + combined(f"{run.id}/{run.attempt}" for run in runs)
    if kept := task.memory.drafts.read(name):
        return from_plain(kept, _Kept).sightings
    readings, run = Readings(repo, task), runs[-1]
    jobs = [job for each in runs for job in repo.actions.jobs_of_all_attempts(each)]
    failed = [FailedJob(j, j.conclusion == "timed_out") for j in jobs if j.conclusion in FAILED]
    cured = [
        (each, passed)
        for each in readings.causes_among(failed, run)
        if (passed := _later_pass(each.job, jobs))
    ]
    found = [
        Sighting(way, run.workflow, each.job.name, line.quote, run.sha, each.job.url, passed.url)
        for each, passed in cured[-_MOST_LOGS_OF_A_COMMIT:]
        if (way := (reading := readings.of(each)).fingerprint) and (line := reading.line)
    ]
    task.memory.drafts.keep(name, to_plain(_Kept(found)))
    return found


def _later_pass(failed: Job, jobs: Sequence[Job]) -> Job | None:
    """A job that passes and then fails is not flaky for that: the world may have changed."""
    later = (job for job in jobs if job.name == failed.name and job.id > failed.id)
    return next((job for job in later if job.conclusion == "success"), None)
