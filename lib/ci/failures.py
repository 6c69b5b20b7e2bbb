"""Which runs are failed deploys, and which of their jobs failed."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from lib.errors import NeedsPerson
from lib.github.actions import choose
from lib.github.records import Job, Run
from lib.harness.repo import Repo

_FAILED = ("failure", "timed_out", "startup_failure")
_DEFAULT_LIMIT = 360  # minutes, for a job with no timeout-minutes
_LIMIT_MESSAGE = b"exceeded the maximum execution time"
# A job is stopped a little after its limit, and has five minutes to obey.
_EARLY, _LATE = 5, 6 * 60


@dataclass(frozen=True)
class FailedJob:
    job: Job
    timed_out: bool


def may_be_failed_deploy(run: Run) -> bool:
    """A cancelled run counts only if `failed_jobs` finds one in it."""
    by_pull_request = run.event.startswith("pull_request") or run.event == "merge_group"
    return run.conclusion in (*_FAILED, "cancelled") and not by_pull_request


def deploy_runs(repo: Repo) -> list[Run]:
    """The runs of DEPLOY_WORKFLOWS that ended within LOOKBACK_HOURS."""
    settings = repo.settings
    since = settings.oldest_work(settings.lookback)
    if "*" in re.split(r"[\s,]+", settings.deploy_workflows):
        return repo.actions.runs(None, since)
    workflows = repo.actions.workflows()
    chosen, unknown = choose(workflows, settings.deploy_workflows or "deploy")
    if unknown:
        message = (
            f"No workflow is called {', '.join(map(repr, unknown))}. Set DEPLOY_WORKFLOWS to * or "
            f"to some of these: {', '.join(map(str, workflows)) or '(the repository has none)'}."
        )
        # A repository may well have no deploy, so the default alone is no error.
        if settings.deploy_workflows and not chosen:
            raise NeedsPerson(message)
        repo.log.warn(message)
    return repo.actions.runs(chosen, since)


def failed_jobs(run: Run, repo: Repo) -> list[FailedJob] | None:
    """None for a run that was simply cancelled."""
    jobs = repo.actions.jobs(run)
    failed = [
        FailedJob(job, job.conclusion == "timed_out") for job in jobs if job.conclusion in _FAILED
    ]
    cancelled = [job for job in jobs if job.conclusion == "cancelled"]
    if started := [job for job in cancelled if job.seconds or job.failed_steps]:
        workflow = repo.file(run.path, run.sha)
        failed += [
            FailedJob(job, timed_out=True)
            for job in started
            # Beside a failed job, cancelled ones are mostly its matrix: not worth a download.
            if _ran_to_limit(job, workflow) or (not failed and _log_names_limit(job, repo))
        ]
    if run.conclusion == "cancelled":
        return failed or None
    return failed or [FailedJob(job, timed_out=False) for job in cancelled]


def _ran_to_limit(job: Job, workflow: bytes | None) -> bool:
    """GitHub calls such a job cancelled, and gives the reason only to the Checks permission."""
    import yaml

    try:
        declared: dict[str, Any] = yaml.safe_load(workflow or b"")["jobs"]
        limits = {
            str(spec.get("name", key)): spec.get("timeout-minutes", _DEFAULT_LIMIT)
            for key, spec in declared.items()
        }
    except (yaml.YAMLError, TypeError, KeyError, AttributeError):
        limits = {"": _DEFAULT_LIMIT}
    # A matrix adds " (values)" to the name. A name that is an expression matches no job.
    own = [limit for name, limit in limits.items() if f"{job.name} (".startswith(f"{name} (")]
    return any(
        -_EARLY <= job.seconds - int(limit) * 60 <= _LATE
        for limit in own or limits.values()
        if str(limit).isdecimal()
    )


def _log_names_limit(job: Job, repo: Repo) -> bool:
    with NamedTemporaryFile(dir=repo.scratch) as log:
        return repo.actions.save_log(job, Path(log.name)) and any(
            _LIMIT_MESSAGE in line for line in log
        )
