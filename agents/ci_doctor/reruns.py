"""Which flaky runs `ci.rerun_flaky` starts again."""

from collections.abc import Sequence

from agents.ci_doctor.causes import Cause, Kind
from lib.ci.deploys import workflow_words
from lib.ci.reruns import may_deploy, why_no_rerun
from lib.ci.workflow_files import declared_jobs
from lib.github.actions import Workflow, choose
from lib.github.records import Pull
from lib.github.runs import Run
from lib.repo.repo import Repo


def flaky_runs(causes: Sequence[Cause]) -> list[Run]:
    """The first attempts with a flaky failure, in the order of the comment."""
    flaky = (each.run for cause in causes if cause.kind is Kind.FLAKY for each in cause.failures)
    return [run for run in dict.fromkeys(flaky) if run.attempt == 1]


def why_not_rerun(run: Run, causes: Sequence[Cause], pull: Pull, repo: Repo) -> str:
    """Empty if nothing stands against it."""
    is_own_bot = run.actor.endswith("[bot]") and not run.from_fork
    if repo.is_from_stranger(pull) or not (is_own_bot or repo.trusts(run.actor)):
        return "it is the run of someone without write access, so a maintainer must decide"
    if _may_deploy(run, repo):
        return "its workflow may deploy"
    is_own_push = run.event == "push" and run.branch != repo.info.default_branch
    if not run.event.startswith("pull_request") and not is_own_push:
        return "it was not started for this pull request, and may do more than check it"
    if any(
        f.run == run for cause in causes if cause.kind is not Kind.FLAKY for f in cause.failures
    ):
        return "it has another failure, which is not flaky"
    return why_no_rerun(run, None, repo)


def _may_deploy(run: Run, repo: Repo) -> bool:
    """With `*` any workflow may. So may one that only this pull request has, one that calls a
    deploy in another repository, and one with a job in an environment."""
    words = workflow_words(repo.config)
    if "*" in words or may_deploy(run, repo):
        return True
    jobs = [*declared_jobs(repo, run.path, run.sha)]
    called = {*run.calls, *(job.calls for job in jobs if job.calls)}
    used = [Workflow(0, run.workflow, run.path), *(Workflow(0, path, path) for path in called)]
    return bool(choose(used, words)[0]) or any("environment" in job.spec for job in jobs)
