"""Which runs are failed deploys, which of their jobs failed, and whose change it was."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.errors import NeedsPerson
from lib.ci.time_limits import declared_limits, log_names_limit, ran_to_limit
from lib.github.actions import choose, name_words
from lib.github.errors import Forbidden
from lib.github.records import Job, Pull, Run
from lib.repo.repo import Repo

FAILED = ("failure", "timed_out", "startup_failure")
_RECENT = timedelta(days=30)


@dataclass(frozen=True)
class FailedJob:
    job: Job
    timed_out: bool


def may_be_failed_deploy(run: Run) -> bool:
    """A cancelled run counts only if `failed_jobs` finds one in it."""
    return run.conclusion in (*FAILED, "cancelled") and not run.by_pull_request


def latest_passes(runs: Iterable[Run]) -> list[Run]:
    """Of deploys in order, the last that passed for each workflow and branch."""
    passes = (run for run in runs if run.conclusion == "success" and not run.by_pull_request)
    return list({run.line: run for run in passes}.values())


def last_green(run: Run, repo: Repo) -> Run | None:
    """The workflow's last pass before this run: on its branch, or else (a tag's run) on any."""
    for branch in dict.fromkeys((run.branch, "")):
        for earlier in repo.actions.passes(run, branch):
            recent = earlier.created_at > run.created_at - _RECENT
            if earlier.id < run.id and recent and not earlier.by_pull_request:
                return earlier
    return None


def deploy_runs(repo: Repo, since: datetime) -> list[Run]:
    """The runs of DEPLOY_WORKFLOWS that ended from `since` on."""
    settings = repo.settings
    wanted = name_words(settings.deploy_workflows.strip(", "))
    if "*" in wanted:
        return repo.actions.runs(None, since)
    workflows = repo.actions.workflows()
    chosen, unknown = choose(workflows, wanted or ["deploy"])
    if unknown:
        message = (
            f"No workflow is called {', '.join(map(repr, unknown))}. Set DEPLOY_WORKFLOWS to * or "
            f"to some of these: {', '.join(map(str, workflows)) or '(the repository has none)'}."
        )
        # A repository may well have no deploy, so the default alone is no error.
        if wanted and not chosen:
            raise NeedsPerson(message)
        repo.log.warn(message)
    return repo.actions.runs(chosen, since)


def failed_jobs(run: Run, repo: Repo) -> list[FailedJob] | None:
    """None for a run that was simply cancelled."""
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
            # Beside a failed job, cancelled ones are mostly its matrix: not worth a download.
            if ran_to_limit(job, limits, repo) or (not failed and log_names_limit(job, repo))
        ]
    if run.conclusion == "cancelled":
        return failed or None
    return failed or [FailedJob(job, timed_out=False) for job in cancelled]


def pull_to_tell(run: Run, repo: Repo) -> Pull | None:
    """The merged pull request that the run's commit came from, if we can comment on it."""
    if not repo.may("pull_requests", "write"):
        return None
    try:
        pull = repo.threads.merged_pull(run.sha)
    except Forbidden as refusal:  # a plain token's permissions are known only by trying
        repo.log.warn(f"no pull request gets a note: {refusal}")
        return None
    return pull if pull and not pull.locked else None
