"""Tell `mentions` whether the worker is following a pull request."""

from agents.issue_worker.markers import RoundData
from lib.editing.notes import state_of
from lib.editing.states import AttemptState
from lib.github.errors import Missing, Moved
from lib.github.records import Issue
from lib.pulls.requests import Follower
from lib.repo.repo import Repo


def worker_of(pull: Issue, repo: Repo) -> Follower | None:
    """None unless the issue-worker or the loop opened this pull request."""
    marker = repo.posts.marker_of(pull)
    if not marker or not (opened := marker.read(RoundData)).go:
        return None
    try:
        # The labels are read first, since the worker writes its notes before it takes them off.
        issue = repo.threads.issue(opened.issue)
    except (Missing, Moved):
        return None
    notes = [post for post in repo.posts.ours(repo.threads.every_comment(issue)) if state_of(post)]
    work = repo.settings.work
    # The loop keeps its label while it waits for an answer on the issue, or for a merge.
    has_asked = notes and state_of(notes[-1]) in (AttemptState.ASKED, AttemptState.CONFLICT)
    steering = {work.worker.go, work.worker.working, *([] if has_asked else [work.loop.go])}
    goes_on = pull.open and issue.open and bool(steering & set(issue.labels))
    return Follower(f"the work on #{issue.number}", notes, goes_on)
