"""Which runs are deploys, and which of those failed or passed."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.config_file import BrokenConfig
from lib.config.repository import RepoConfig
from lib.github.actions import choose, name_words
from lib.github.records import Run
from lib.repo.repo import Repo

FAILED = ("failure", "timed_out", "startup_failure")
_RECENT = timedelta(days=30)


def may_be_failed_deploy(run: Run) -> bool:
    """A cancelled run counts only if `failed_jobs` finds one in it."""
    return run.conclusion in (*FAILED, "cancelled") and not run.by_pull_request


def latest_passes(runs: Iterable[Run]) -> list[Run]:
    """The last deploy that passed, for each workflow and branch. `runs` has the oldest first."""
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


def workflow_words(config: RepoConfig) -> list[str]:
    named = config.deploy.workflows
    return ["deploy"] if named is None else name_words(", ".join(named))


def workflows_setting(config: RepoConfig) -> str:
    """What a person must change to name other deploy workflows."""
    in_file = f"deploy.workflows in {config.file.path}"
    return in_file if config.names_workflows else "DEPLOY_WORKFLOWS"


def deploy_runs(repo: Repo, since: datetime, log: Log) -> list[Run]:
    """The runs of the deploy workflows that ended from `since` on."""
    config = repo.config
    wanted = workflow_words(config)
    if "*" in wanted:
        return repo.actions.runs(None, since)
    workflows = repo.actions.workflows()
    chosen, unknown = choose(workflows, wanted)
    if unknown:
        message = (
            f"No workflow is called {', '.join(map(repr, unknown))}. Set "
            f"{workflows_setting(config)} to * or to some of these: "
            f"{', '.join(map(str, workflows)) or '(the repository has none)'}."
        )
        # A repository may well have no deploy, so the default alone is no error.
        if config.deploy.workflows and not chosen:
            raise (BrokenConfig if config.names_workflows else NeedsPerson)(message)
        log.warn(message)
    return repo.actions.runs(chosen, since)
