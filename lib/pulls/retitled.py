"""After a new title the head is the same, so the checks that failed on it stay red for a while."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from lib.base.clock import now
from lib.ci.other_checks import CheckState, OtherChecks
from lib.editing.states import AttemptData, AttemptState
from lib.github.posts import Post
from lib.github.records import Pull
from lib.github.runs import Run
from lib.pulls.steps import PullState
from lib.repo.repo import Repo

_TIME_TO_BEGIN = timedelta(minutes=10)
_NOT_CHECKED = (
    "I changed the title, and what failed before that has not run again. A workflow sees a new "
    "title only if it lists `edited` under `types`."
)


def retitled_at(pull: Pull, notes: Iterable[Post], repo: Repo) -> datetime | None:
    """When we last gave the pull request a new title to repair a failure, if its head has not moved
    since."""
    said = ((post, post.marker.read(AttemptData)) for post in notes)
    here = AttemptState.RETITLED, pull.head
    told = [post for post, d in said if (d.state, d.at) == here and d.failure is not None]
    if not told:
        return None
    # A note can be posted long after the new title, if a run was killed between the two.
    renames = [event.time for event in repo.threads.events(pull.number) if event.kind == "renamed"]
    return max(renames, default=told[-1].created_at)


def awaiting_checks(
    state: PullState,
    since: datetime,
    runs: Sequence[Run],
    failed: Sequence[Run],
    others: OtherChecks,
) -> PullState | None:
    """The state while a failure from before the new title may still go away, or else None.

    Once some check has seen the new title and the others have had time to begin, what is still red
    was not about the title.
    """
    red = [run.updated_at for run in failed]
    red += [check.updated_at for check in others.that_are(CheckState.FAILED) if check.updated_at]
    ends = [run.updated_at for run in runs if run.conclusion != "skipped"]
    ends += [check.updated_at for check in others.checks if check.updated_at]
    if all(end >= since for end in red):
        return None
    if max(ends) >= since and now() - since >= _TIME_TO_BEGIN:
        return None
    age = min(state.age, now() - since)
    return replace(state, pending=True, age=age, about_checks=(_NOT_CHECKED,))
