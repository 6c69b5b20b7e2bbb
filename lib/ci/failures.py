"""Which jobs of a run failed, and whether a deploy passed."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from lib.ci.annotations import is_about_approval, reasons
from lib.ci.deploys import FAILED
from lib.ci.time_limits import declared_limits, is_said_to_hit_limit, ran_to_limit
from lib.ci.workflow_files import declared_jobs, names_in_a_run
from lib.github.runs import Job, Run
from lib.repo.repo import Repo


@dataclass(frozen=True)
class FailedJob:
    job: Job
    timed_out: bool


def failed_jobs(run: Run, repo: Repo) -> list[FailedJob] | None:
    """List the jobs that failed or timed out. Return None if the run is no failure after all."""
    jobs = _jobs_that_count(run, repo)
    red = [job for job in jobs if job.conclusion in FAILED]
    failed = [
        FailedJob(job, job.conclusion == "timed_out")
        for job in red
        if not _was_not_approved(job, repo)
    ]
    cancelled = [job for job in jobs if job.conclusion == "cancelled"]
    if started := [job for job in cancelled if job.seconds or job.failed_steps]:
        limits = declared_limits(repo, run.path, run.sha)
        failed += [
            FailedJob(job, timed_out=True)
            for job in started
            # If a job failed, cancelled jobs are mostly the rest of its matrix, so we do not
            # download their logs.
            if ran_to_limit(job, limits, repo) or (not failed and is_said_to_hit_limit(job, repo))
        ]
    only_some_count = run.deploys_through and run.conclusion != "startup_failure"
    if red or run.conclusion == "cancelled" or only_some_count:
        return failed or None
    return failed or [FailedJob(job, timed_out=False) for job in cancelled]


def has_passed(run: Run, repo: Repo) -> bool:
    """A caller can pass without having deployed, and can fail after it has."""
    if not run.deploys_through or not run.conclusion:
        return run.conclusion == "success"
    ends = {job.conclusion for job in _jobs_that_count(run, repo)}
    return ends - {"skipped", "neutral"} == {"success"}


def skips_what_failed(green: Run, failure: Run, repo: Repo) -> bool:
    """A run is green even if a filter on paths, or another condition, kept the deploy from running.

    One failed job that ran is enough, because the others may run only after a failure.
    """
    skipped = [job.name for job in repo.actions.jobs(green) if job.conclusion == "skipped"]
    if not skipped:
        return False
    # A matrix or a called workflow that is skipped is one job, whose name is not filled in.
    names = "|".join(f"{names_in_a_run(name)}(?: / .*)?" for name in skipped)
    jobs = _jobs_that_count(failure, repo)
    failed = [job.name for job in jobs if job.conclusion in (*FAILED, "cancelled")]
    return bool(failed) and all(re.fullmatch(names, name) for name in failed)


def _was_not_approved(job: Job, repo: Repo) -> bool:
    """A rejected or expired approval fails a job that never began. So do a few real faults, such
    as an unpaid bill, and only the job's annotations tell them apart."""
    if job.has_steps:
        return False
    if given := reasons(job, repo):
        return all(map(is_about_approval, given))
    with NamedTemporaryFile(dir=repo.scratch) as log:
        return not repo.actions.save_log(job, Path(log.name))


def _jobs_that_count(run: Run, repo: Repo) -> list[Job]:
    """GitHub names a called workflow's job `<the calling job> / <its own name>`."""
    jobs = repo.actions.jobs(run)
    if not run.deploys_through:
        return jobs
    declared = declared_jobs(repo, run.path, run.sha)
    callers = [job.names for job in declared if job.calls in run.deploys_through] or [".*"]
    return [job for job in jobs if any(re.fullmatch(f"{name} / .*", job.name) for name in callers)]
