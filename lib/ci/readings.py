"""How each job of a run failed, read without a model. Memory keeps it, so a log is read once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from lib.base.conversion import from_plain, to_plain
from lib.ci.deploys import FAILED
from lib.ci.facts import add_jobs
from lib.ci.failures import FailedJob, failed_jobs
from lib.ci.workflow_files import declared_jobs, follows_from
from lib.evidence.dossier import Dossier
from lib.evidence.quotes import Citation
from lib.github.runs import Job, Run
from lib.repo.repo import Repo
from lib.task.task import Task

_MOST_LOGS = 20
_MOST_TRIES = 5


@dataclass(frozen=True)
class Reading:
    fingerprint: str = ""
    """It is empty if the job left nothing to read."""
    line: Citation | None = None
    """The line that tells most about the failure."""
    is_transient: bool = False
    """A rule says that `line` is a fault of the platform."""
    has_log: bool = False
    is_vague: bool = False


@dataclass(frozen=True)
class JobFailure:
    run: Run
    failed: FailedJob
    reading: Reading

    @property
    def job(self) -> Job:
        return self.failed.job

    @property
    def way(self) -> str:
        return self.reading.fingerprint

    def is_like(self, way: str, job: str) -> bool:
        """Whether the job of this name, which failed in this way, had the same failure. A log
        that does not say what went wrong is compared only within its own matrix."""
        is_same_job = job.partition(" (")[0] == self.job.name.partition(" (")[0]
        return way == self.way and (is_same_job or not self.reading.is_vague)


@dataclass(frozen=True)
class _Kept:
    failed: list[FailedJob] | None


class Readings:
    def __init__(self, repo: Repo, task: Task) -> None:
        self._repo, self._task = repo, task
        self._runs: dict[Run, list[JobFailure] | None] = {}

    def of_run(self, run: Run) -> list[JobFailure] | None:
        """The failures of a run that has ended. None if it is no failure after all."""
        if run not in self._runs:
            failed = self._failed_in(run)
            failures = [
                JobFailure(run, each, self.of(each) if index < _MOST_LOGS else Reading())
                for index, each in enumerate(failed or ())
            ]
            self._runs[run] = None if failed is None else failures
        return self._runs[run]

    def of(self, failed: FailedJob) -> Reading:
        drafts, name = self._task.memory.drafts, f"reading of job {failed.job.id}"
        if kept := drafts.read(name):
            return from_plain(kept, Reading)
        reading = self._read(failed)
        drafts.keep(name, to_plain(reading))
        return reading

    def times_in_a_row(self, failure: JobFailure) -> int:
        """How often its job has now failed like this in its run, with no pass between."""
        if failure.run.attempt == 1:
            return 1
        jobs = self._repo.actions.jobs_of_all_attempts(failure.run)
        own = sorted((job for job in jobs if job.name == failure.job.name), key=lambda j: -j.id)
        # An attempt that leaves a job alone lists it again, with its old times.
        tries = {job.ended_at: job for job in takewhile(lambda j: j.conclusion != "success", own)}
        failed = [job for job in tries.values() if job.conclusion in FAILED][:_MOST_TRIES]
        ways = [self.of(FailedJob(j, j.conclusion == "timed_out")).fingerprint for j in failed]
        return max(ways.count(failure.way), 1)

    def causes_among(self, failed: Sequence[FailedJob], run: Run) -> list[FailedJob]:
        """Leave out the jobs that need another failed one. Such a job, like an "all green" gate,
        prints the same lines for every cause."""
        if len(failed) < 2:
            return list(failed)
        declared = [*declared_jobs(self._repo, run.path, run.sha)]
        names = [each.job.name for each in failed]
        causes = [each for each in failed if not follows_from(each.job.name, names, declared)]
        return causes or list(failed)

    def _failed_in(self, run: Run) -> list[FailedJob] | None:
        drafts, name = self._task.memory.drafts, f"failed jobs of {run.id}/{run.attempt}"
        if kept := drafts.read(name):
            return from_plain(kept, _Kept).failed
        failed = failed_jobs(run, self._repo)
        failed = failed and self.causes_among(failed, run)
        drafts.keep(name, to_plain(_Kept(failed)))
        return failed

    def _read(self, failed: FailedJob) -> Reading:
        """The log goes in a dossier of its own, which no model sees."""
        secrets = self._task.open_dossier().secrets
        with TemporaryDirectory(prefix="agent-log-") as folder:
            (facts,) = add_jobs(Dossier(Path(folder) / "dossier", secrets), [failed], self._repo)
        line = facts.transient or (facts.log.telling if facts.log else None)
        is_vague = bool(facts.log and facts.log.is_vague)
        return Reading(facts.fingerprint, line, bool(facts.transient), bool(facts.log), is_vague)
