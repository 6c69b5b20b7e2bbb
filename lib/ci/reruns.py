"""Which runs may be re-run, and what must still hold when a deploy is."""

from datetime import timedelta

from lib.base.clock import now
from lib.ci.deploys import may_be_failed_deploy, workflow_words
from lib.ci.workflow_files import triggers
from lib.effects.kinds import DeployGuard
from lib.github.actions import choose
from lib.github.runs import Run
from lib.publishing.rerunning import why_not
from lib.repo.repo import Repo

_OLDEST = timedelta(days=30)
_MOST_ATTEMPTS = 51
"""GitHub re-runs a run for 30 days, and 50 times at most."""


def may_deploy(run: Run, repo: Repo) -> bool:
    """Whether it is a run of a deploy workflow, or calls one. `*` names no workflow: it makes a
    deploy of every run that no pull request started."""
    if "*" in workflow_words(repo.config) and not run.by_pull_request:
        return True
    return bool(_named(repo) & {run.path, *run.calls})


def deploy_guard(run: Run, repo: Repo) -> DeployGuard:
    """`run` is as `as_deploys` gives it, so a merged pull request's has the base's commit."""
    is_any = "*" in workflow_words(repo.config)
    shared = {path for path in run.calls if is_any} | (_named(repo) & {*run.calls})
    if triggers(run.path, repo, None).is_called:
        shared.add(run.path)
    return DeployGuard("" if run.from_fork else run.branch, run.sha, sorted(shared))


def why_no_rerun(run: Run, deploy: DeployGuard | None, repo: Repo) -> str:
    """Why this run cannot be re-run now, and what a person can do. Empty if it can be."""
    if not may_be_failed_deploy(run):
        states = {"": "it is running now. Wait for it to end", "success": "it has passed since"}
        return states.get(run.conclusion, "it has no failed job now. Its page says how it ended")
    if run.conclusion == "startup_failure":
        return "it failed before any job began. Correct the workflow file, and start a new run"
    if now() - run.created_at > _OLDEST or run.attempt >= _MOST_ATTEMPTS:
        return "GitHub re-runs a run only for 30 days, and 50 times. Start a new run"
    return why_not(run, deploy, repo)


def _named(repo: Repo) -> set[str]:
    chosen, _ = choose(repo.actions.workflows(), workflow_words(repo.config))
    return {workflow.path for workflow in chosen}
