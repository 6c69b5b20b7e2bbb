"""Which jobs of a run failed."""

from dataclasses import dataclass

from lib.ci.deploys import FAILED
from lib.ci.time_limits import declared_limits, log_names_limit, ran_to_limit
from lib.github.records import Job, Run
from lib.repo.repo import Repo


@dataclass(frozen=True)
class FailedJob:
    job: Job
    timed_out: bool


def failed_jobs(run: Run, repo: Repo) -> list[FailedJob] | None:
    """List the jobs that failed or timed out. Return None for a run that was only cancelled."""
    jobs = repo.actions.jobs(run)
    failed = [
        FailedJob(job, job.conclusion == "timed_out") for job in jobs if job.conclusion in FAILED
    ]
    cancelled = [job for job in jobs if job.conclusion == "cancelled"]
    if started := [job for job in cancelled if job.seconds or job.failed_steps]:
        limits = declared_limits(repo, run.path, run.sha)
        failed += [
            FailedJob(job, timed_out=True)
            for job in started
            # If a job failed, cancelled jobs are mostly the rest of its matrix, so we do not
            # download their logs.
            if ran_to_limit(job, limits, repo) or (not failed and log_names_limit(job, repo))
        ]
    if run.conclusion == "cancelled":
        return failed or None
    return failed or [FailedJob(job, timed_out=False) for job in cancelled]
