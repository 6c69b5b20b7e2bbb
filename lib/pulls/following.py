"""What has happened to our pull request: its commits, its runs and its reviews."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from lib.base.clock import BEGINNING, now
from lib.ci.deploys import FAILED
from lib.ci.failures import failed_jobs
from lib.ci.other_checks import CheckState, other_checks, yet_to_report
from lib.ci.runs import about_checks, add_runs, latest_runs
from lib.editing.states import AttemptData, AttemptState
from lib.github.posts import Post
from lib.github.records import Json, Pull
from lib.pulls.requests import Conversation
from lib.pulls.steps import PATIENCE, PullState
from lib.repo.repo import Repo
from lib.task.task import Task


@dataclass(frozen=True)
class Following:
    pull: Pull
    state: PullState
    posts: list[Json] = field(default_factory=list)
    """Its comments, reviews and inline comments."""
    review: dict[str, Json] = field(default_factory=dict)
    """The reviews and comments that no attempt has acted on, by their keys in markers."""
    context: list[Json] = field(default_factory=list)
    """The earlier posts that those answer, such as a finding under which someone says "do that"."""


def follow(
    opened: Post, notes: Sequence[Post], repo: Repo, task: Task, round_began: datetime = BEGINNING
) -> Following:
    """Read the state of the pull request that we `opened`. `notes` are our comments on its issue.
    The logs of failed runs are put in the dossier."""
    pull = repo.threads.pull(opened.number)
    if not pull.open:
        return Following(pull, PullState("merged" if pull.merged else "closed"))
    comments, inline = repo.threads.comments(pull.number), repo.threads.inline_comments(pull.number)
    reviews = repo.threads.reviews(pull.number)
    posts = [*comments, *reviews, *inline]
    pushes = {
        data.sha: post
        for post in (opened, *notes, *repo.posts.ours(comments), *repo.posts.ours(inline))
        if (data := _data(post)).state is AttemptState.PUSHED or post is opened
    }
    if not _is_ours(pull.head, _data(opened).sha, pushes):
        return Following(pull, PullState("open", ours=False), posts)

    asked = Conversation(_data(opened), posts, notes, repo, round_began).requests()
    state = PullState(
        "open",
        conflicts=pull.mergeable is False,
        age=now() - pushes[pull.head].created_at,
        review_age=asked.age,
        told=frozenset(d.state for d in map(_data, notes) if d.state and d.at == pull.head),
    )
    parent = _data(pushes[pull.head]).parent or ""
    state = _with_runs(state, pull, parent if parent in pushes else "", repo, task)
    return Following(pull, state, posts, asked.review, asked.context)


def _data(post: Post) -> AttemptData:
    return post.marker.read(AttemptData)


def _is_ours(head: str, first: str, pushes: dict[str, Post]) -> bool:
    """Whether we made every commit from `first` to `head`. Each of our notes names its commit's
    parent, so someone else's commit shows as a gap in that chain."""
    for _ in pushes:
        if head == first or head not in pushes:
            break
        head = _data(pushes[head]).parent or ""
    return head == first


def _with_runs(state: PullState, pull: Pull, before: str, repo: Repo, task: Task) -> PullState:
    """Add what the runs and the other checks on the head say. Having none is not a pass, and
    neither is one that was cancelled or that waits for a person. `before` is the head that this
    one repairs: a check that failed there is waited for, since other CI may be slow to begin."""
    seen, others = latest_runs(pull.head, now() - state.age, repo), other_checks(pull.head, repo)
    runs = seen or []
    failed = [
        run
        for run in runs
        if run.conclusion in FAILED or (run.conclusion == "cancelled" and failed_jobs(run, repo))
    ]
    ends = {run.conclusion for run in runs} - {"skipped", "neutral"}
    states = {check.state for check in others.checks} - {CheckState.SKIPPED}
    is_red = failed or CheckState.FAILED in states
    passes = [*(end == "success" for end in ends), *(s is CheckState.PASSED for s in states)]
    passed = seen is not None and bool(passes) and all(passes)
    is_news = passed and before and AttemptState.GREEN not in state.told
    silent = yet_to_report(before, others, repo) if is_news else []
    waits = bool(silent) and state.age < PATIENCE
    return replace(
        state,
        failure=add_runs(failed or seen, repo, task, others) if is_red else None,
        passed=passed and not waits,
        pending="" in ends or CheckState.PENDING in states or waits,
        about_checks=tuple(about_checks(seen, others, silent)),
    )
