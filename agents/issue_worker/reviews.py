"""Reviews of the worker's pull requests: what a repair reads, and which ones it answers."""

from agents.issue_worker.markers import RoundData, round_of
from lib.base.errors import Wait
from lib.base.subject import Kind
from lib.editing.attempt import add_posts
from lib.editing.states import AttemptState
from lib.github.errors import Missing, Moved
from lib.github.records import Issue, Json, Remark, author, inline_root
from lib.pulls.following import Following, asks_something, review_to_act_on
from lib.repo.repo import Repo
from lib.task.task import Task


def add_review(following: Following, repo: Repo, task: Task) -> None:
    """Write `review.md`. The posts of one inline thread stay together, so that a reply follows what
    it answers."""

    def standing(item: Json) -> str:
        if item not in following.context:
            return ""
        is_ours, is_trusted = repo.posts.ours([item]), repo.trusts(author(item))
        who = "ours" if is_ours else "trusted" if is_trusted else "not trusted"
        return f"{who}; shown because a maintainer's request refers to it"

    posts = [*following.context, *following.review.values()]
    posts.sort(key=lambda item: (inline_root(item), item["id"]))
    add_posts(task, "review.md", posts, standing)


def is_answered_by_a_repair(remark: Remark, pull: Issue, repo: Repo) -> bool:
    """Whether the worker has made an attempt for this review or inline comment, so that a reply
    would be a second response. Raises Wait while the worker may still make one."""
    marker = repo.posts.marker_of(pull)
    is_review = remark.inline_root or remark.subject.is_a(Kind.REVIEW)
    if not is_review or not marker or not (opened := marker.read(RoundData)).go:
        return False
    threads, key = repo.threads, f"{'inline' if remark.inline_root else 'review'}/{remark.id}"
    reviews, inline = threads.reviews(pull.number), threads.inline_comments(pull.number)
    item = review_to_act_on(reviews, inline, repo).get(key)
    if not item or not asks_something(item, repo):
        return False
    try:
        # The labels are read first, since the worker writes its notes before it takes them off.
        issue = threads.issue(opened.issue)
    except (Missing, Moved):
        return False
    notes = map(round_of, repo.posts.ours(threads.every_comment(issue)))
    if any(key in (note.review or ()) and note.state is AttemptState.CHARGED for note in notes):
        return True
    work = repo.settings.work
    steering = {work.worker.go, work.worker.working, work.loop.go}
    if pull.open and issue.open and steering & set(issue.labels):
        raise Wait(f"the work on #{issue.number} takes it up with its next repair")
    return False
