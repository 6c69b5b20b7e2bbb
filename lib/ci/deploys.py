"""Which runs are deploys, and which of those failed or passed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.ci.workflow_files import triggers
from lib.config.config_file import BrokenConfig
from lib.config.repository import RepoConfig
from lib.github.actions import Workflow, choose, name_words
from lib.github.records import Pull
from lib.github.runs import Run
from lib.memory.drafts import Drafts
from lib.repo.repo import Repo

FAILED = ("failure", "timed_out", "startup_failure")
_RECENT = timedelta(days=30)
_LONGEST_DELAY = timedelta(hours=1)
"""Between a merge and the run that it starts."""


def may_be_failed_deploy(run: Run) -> bool:
    """A cancelled run counts only if `failed_jobs` finds one in it."""
    return run.conclusion in (*FAILED, "cancelled")


def latest_passes(runs: Iterable[Run]) -> list[Run]:
    """The last deploy that may have passed, for each workflow and branch. `runs` has the oldest
    first. If only some of a run's jobs are the deploy, `has_passed` must look at those."""
    ended = (r for r in runs if r.conclusion == "success" or (r.deploys_through and r.conclusion))
    return list({(run.path, run.branch): run for run in ended}.values())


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


def deploy_runs(repo: Repo, since: datetime, log: Log, drafts: Drafts | None = None) -> list[Run]:
    """The deploys that changed from `since` on, oldest first."""
    wanted = workflow_words(repo.config)
    if "*" in wanted:
        return [*as_deploys(repo.actions.runs(None, since), repo, drafts)]
    chosen = _chosen(wanted, repo, log)
    called = {each.path for each in chosen if triggers(each.path, repo, drafts).is_called}
    runs = {
        run.id: replace(run, deploys_through=tuple(sorted(called.intersection(run.calls))))
        for run in (repo.actions.runs(None, since) if called else ())
        if called.intersection(run.calls)
    }
    runs |= {run.id: run for run in repo.actions.runs(chosen, since)}
    return [*as_deploys((runs[key] for key in sorted(runs)), repo, drafts)]


def with_its_deploy_jobs(run: Run, repo: Repo) -> Run:
    """A run that was read by its id does not know yet which of its jobs are the deploy."""
    if not run.calls or run.deploys_through or "*" in (words := workflow_words(repo.config)):
        return run
    deploys = {each.path for each in choose(repo.actions.workflows(), words)[0]}
    through = () if run.path in deploys else tuple(sorted(deploys.intersection(run.calls)))
    return replace(run, deploys_through=through)


def as_deploys(runs: Iterable[Run], repo: Repo, drafts: Drafts | None = None) -> Iterator[Run]:
    """Leave out the runs of pull requests. One that a merge started is a deploy of the base."""
    for run in runs:
        if not run.by_pull_request:
            yield run
        elif pull := _merged_for(run, repo, drafts):
            yield replace(
                run,
                merged_pull=pull.number,
                branch=pull.base_branch,
                sha=pull.merge_sha,
                from_fork=False,
            )


def _merged_for(run: Run, repo: Repo, drafts: Drafts | None) -> Pull | None:
    """A run does not say which action on its pull request started it, so we go by the times."""
    if run.event == "merge_group" or not repo.may("pull_requests", "read"):
        return None
    if not (starts := triggers(run.path, repo, drafts)).on_close:
        return None
    delays = {
        run.created_at - pull.merged_at: pull
        for pull in repo.threads.merged_pulls(run.created_at - _LONGEST_DELAY)
        if pull.merged_at and run.sha in (pull.head, pull.merge_sha)
    }
    earliest = timedelta(seconds=-1) if starts.before_close else -_LONGEST_DELAY
    likely = [delay for delay in delays if earliest <= delay <= _LONGEST_DELAY]
    return delays[min(likely, key=abs)] if likely else None


def _chosen(wanted: list[str], repo: Repo, log: Log) -> list[Workflow]:
    config, workflows = repo.config, repo.actions.workflows()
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
    return chosen
