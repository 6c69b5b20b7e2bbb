"""The workflow runs that bear on a pull request or an issue, and their logs in the dossier."""

from datetime import datetime

from lib.base.text import count
from lib.ci.deploys import FAILED
from lib.ci.facts import add_jobs, failure_name
from lib.ci.failures import failed_jobs
from lib.evidence.dossier import Source
from lib.github.errors import MissingPermission
from lib.github.runs import Run
from lib.logs.fingerprint import combined
from lib.repo.repo import Repo
from lib.task.task import Task

_MOST_RUNS = 3


def add_runs(runs: list[Run] | None, repo: Repo, task: Task) -> str:
    """Add `runs.md` and the logs of the failed runs. `runs` is None if we may not see them.

    Return the fingerprint of the failure, or "" if a log is missing.
    """
    dossier = task.open_dossier()
    seen, runs = runs is not None, runs or []
    if not seen:
        dossier.notes.append("The runs went unread: the Actions permission is missing.")
    failed = [run for run in runs if run.conclusion in FAILED]
    failed += [run for run in runs if run.conclusion == "cancelled"]  # perhaps by a time limit
    jobs, first = {}, 1
    for run in failed[:_MOST_RUNS]:
        jobs[run.id] = add_jobs(dossier, failed_jobs(run, repo) or [], repo, first=first)
        first += len(jobs[run.id])
    if (more := len(failed) - _MOST_RUNS) > 0:
        dossier.notes.append(f"The logs of {count(more, 'more failed run')} went unread.")
    summary = task.describe("_runs.md", runs=runs, jobs=jobs, seen=seen)
    dossier.add("runs.md", summary, Source("the workflow runs"))
    names = [failure_name(run, jobs[run.id]) for run in failed if jobs.get(run.id)]
    return combined(sorted(set(names))) if names and all(names) else ""


def latest_runs(head: str, since: datetime, repo: Repo) -> list[Run] | None:
    """Return the latest run of each workflow on this commit, or None if we may not see runs.

    An earlier run no longer explains why a check is red.
    """
    if not repo.may("actions", "read"):
        return None
    try:
        runs = repo.actions.runs_of(head, since)
    except MissingPermission:  # a plain token's permissions are known only by trying
        return None
    return list({(run.workflow_id, run.by_pull_request): run for run in runs}.values())
