"""Find the fixes that are open, and notice cheaply when one needs another look.

An idle tick imports this module.
"""

from collections.abc import Sequence

from lib.base.clock import now
from lib.base.errors import Failure, StopsEverything
from lib.base.subject import Kind, Subject
from lib.editing.states import AttemptData
from lib.github.errors import OUTAGES, MissingPermission
from lib.github.records import Issue, Pull
from lib.github.runs import Run
from lib.pulls.live import recent_pulls, work_on_followed
from lib.repo.repo import Repo
from lib.task.agent import Search, Urgency, Work

BRANCH, REVERT_BRANCH = "agents/fix-", "agents/revert-"


class FixData(AttemptData, frozen=True, kw_only=True, omit_defaults=True):
    """The marker of a note about a fix, and of the fix's pull request. A fix from before fixes
    were followed has none of these fields."""

    report: int = 0
    """The number of the doctor's issue."""
    cause: int = 0
    """The id of the comment with the diagnosis, or 0 if the issue itself has it."""
    run: int = 0
    """The run that failed, or 0 if the deploy had recovered when someone asked for the fix."""
    since: str = ""
    heard: int = 0
    """A `stop` counts from `since` on, in comments after the one with this id."""
    declined: str = ""
    """Why no fix was tried."""


def followed_fix(pull: Issue | Pull, repo: Repo) -> FixData | None:
    """None unless this is a pull request that the doctor follows."""
    marker = repo.posts.marker_of(pull)
    return data if marker and (data := marker.read(FixData)).report else None


def follows_fixes(repo: Repo) -> bool:
    may_push = repo.may("contents", "write") and repo.may("pull_requests", "write")
    return repo.config.deploy.fix and may_push


def work_on_open_fixes(passes: Sequence[Run], repo: Repo, search: Search) -> list[Work[Pull]]:
    """`passes` are the latest deploys that passed."""
    if search.options.only or not follows_fixes(repo):
        return []
    try:
        return [*_works(passes, repo, search), *_reverts(repo)]
    except MissingPermission:  # a plain token's permissions are known only by trying
        return []
    except (StopsEverything, *OUTAGES):
        raise
    except Failure as error:  # it must not keep a failed deploy from its report
        search.log.warn(f"no open fix is followed in this run: {error}")
        return []


def _works(passes: Sequence[Run], repo: Repo, search: Search) -> list[Work[Pull]]:
    named = [p for p in recent_pulls(repo) if p.branch.startswith(BRANCH) and not p.from_fork]
    pulls = {Subject.of(Kind.PULL, p.number): p for p in named if followed_fix(p, repo)}
    return work_on_followed(pulls, Urgency.DEPLOY, repo, search, passes)


def _reverts(repo: Repo) -> list[Work[Pull]]:
    """A revert is never repaired, but any push may have rewritten its base."""
    version = repo.last_push or now().isoformat()
    return [
        Work(Subject.of(Kind.PULL, pull.number), version, pull, thread=pull)
        for pull in recent_pulls(repo)
        if pull.branch.startswith(REVERT_BRANCH) and repo.posts.marker_of(pull)
    ]
