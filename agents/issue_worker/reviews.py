"""Which reviews of the worker's pull requests get a repair for an answer."""

from agents.issue_worker.markers import RoundData
from lib.base.errors import Wait
from lib.github.errors import Missing, Moved
from lib.github.records import Issue, Remark
from lib.pulls.requests import repair_key, was_taken_up
from lib.repo.repo import Repo


def is_answered_by_a_repair(remark: Remark, pull: Issue, repo: Repo) -> bool:
    """Whether the worker has made an attempt for this review or inline comment, so that a reply
    would be a second response. Raises Wait while the worker may still make one."""
    marker = repo.posts.marker_of(pull)
    if not marker or not (opened := marker.read(RoundData)).go:
        return False
    if not (key := repair_key(remark, repo)):
        return False
    try:
        # The labels are read first, since the worker writes its notes before it takes them off.
        issue = repo.threads.issue(opened.issue)
    except (Missing, Moved):
        return False
    if was_taken_up(key, repo.posts.ours(repo.threads.every_comment(issue))):
        return True
    work = repo.settings.work
    steering = {work.worker.go, work.worker.working, work.loop.go}
    if pull.open and issue.open and steering & set(issue.labels):
        raise Wait(f"the work on #{issue.number} takes it up with its next repair")
    return False
