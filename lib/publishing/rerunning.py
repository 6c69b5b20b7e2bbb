"""Re-run the failed jobs of a run, unless that could put an old commit in the place of a newer."""

from lib.base.clock import now, parse_time
from lib.base.errors import TryAgain
from lib.effects.kinds import DeployGuard, Rerun
from lib.github.errors import Forbidden, Missing, MissingPermission, NotRerunnable, RateLimited
from lib.github.runs import Run
from lib.github.tokens import Access
from lib.publishing.proposals import Withdrawn, check_guard
from lib.repo.repo import Repo

TO_RERUN = {"actions": "write"}
"""Such a token can also start, cancel and delete runs, so each is minted for one request."""
MAY_NOT = "I lack write access to Actions. Grant that, or re-run it from its page"
_DEPLOY_ANEW = "To deploy what is there now, start a new run"


class _AlreadyRerun(Exception):
    """The run has a later attempt than the one that failed."""


def rerun(effect: Rerun, repo: Repo, access: Access) -> bool:
    """Returns whether anything was written. Raises Withdrawn if the run is left as it is."""

    def check() -> None:
        if (run := _read(effect, repo)).attempt > effect.attempt:
            raise _AlreadyRerun
        if effect.until and now() > parse_time(effect.until):
            raise Withdrawn("I was held up for too long. If it is still wanted, ask for it")
        if effect.guard:
            check_guard(effect.guard, repo)
        if effect.pull and not _is_head(run, effect.pull, repo):
            raise Withdrawn("the pull request has moved on, and a re-run could cancel newer checks")
        if why := why_not(run, effect.deploy, repo):
            raise Withdrawn(why)

    path = f"/repos/{repo.name}/actions/runs/{effect.run}/rerun-failed-jobs"
    try:
        check()  # so that no token is minted in vain
        access.client(TO_RERUN).write("POST", path, {}, before_each_try=check)
    except _AlreadyRerun:
        return False
    except RateLimited:
        raise
    except (TryAgain, Forbidden, NotRerunnable) as error:
        if _read(effect, repo).attempt > effect.attempt:  # the reply was lost, or we came second
            return True
        if isinstance(error, TryAgain):
            raise
        is_denied = isinstance(error, MissingPermission)
        raise Withdrawn(MAY_NOT if is_denied else str(error).rstrip(".")) from None
    return True


def why_not(run: Run, deploy: DeployGuard | None, repo: Repo) -> str:
    """What stands against a re-run as of now, and what a person can do. Empty if nothing does."""
    return (deploy and _why_outdated(run, deploy, repo)) or ("" if repo.may_rerun() else MAY_NOT)


def _why_outdated(run: Run, deploy: DeployGuard, repo: Repo) -> str:
    if not deploy.ref or not repo.may("contents", "read"):
        why = "I cannot read Contents" if deploy.ref else "it is on no branch or tag here"
        return f"{why}, so I cannot tell whether its commit is still the latest. {_DEPLOY_ANEW}"
    tips = repo.remote.tips(deploy.ref)
    listed = repo.actions.runs_around(run, of_all_workflows=bool(deploy.shared))
    if listed is None:
        return f"too many runs have followed it to tell whether one has deployed. {_DEPLOY_ANEW}"
    # A run that has not begun may not yet say what it calls, so its workflow's other runs count.
    callers = {each.workflow_id for each in listed if {each.path, *each.calls} & {*deploy.shared}}
    for newer in listed:
        if newer.id > run.id and newer.workflow_id in (run.workflow_id, *callers):
            which = f"a newer run of {newer.workflow} (for {newer.sha[:7]})"
            if newer.conclusion == "success":
                return f"{which} has passed, and a re-run could undo what that deployed"
            state = f"ended as {newer.conclusion}" if newer.conclusion else "has not ended"
            return (
                f"{which} {state}, and a re-run could undo what that deploys. "
                "See to that run, or start a new one"
            )
    if not tips:
        return f"{deploy.ref} no longer exists. {_DEPLOY_ANEW}"
    if moved := tips - {deploy.sha}:
        return (
            f"{deploy.ref} has moved on to {min(moved)[:7]}, and a re-run would deploy the old "
            f"commit {deploy.sha[:7]}. {_DEPLOY_ANEW}"
        )
    return ""


def _is_head(run: Run, number: int, repo: Repo) -> bool:
    pull = repo.threads.pull(number)
    return pull.open and pull.head == run.sha


def _read(effect: Rerun, repo: Repo) -> Run:
    try:
        return repo.actions.run(effect.run)
    except Missing:
        if repo.is_gone(f"actions/runs/{effect.run}"):
            raise Withdrawn("the run was deleted. Start a new one") from None
        raise
