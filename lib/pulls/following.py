"""What has happened to our pull request: its commits, its runs and its reviews."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lib.base.clock import now, parse_time
from lib.ci.deploys import FAILED
from lib.ci.failures import failed_jobs
from lib.ci.runs import add_runs, latest_runs
from lib.editing.states import AttemptData, AttemptState
from lib.github.posts import Post
from lib.github.records import Json, Pull, author
from lib.pulls.steps import PullState
from lib.repo.repo import Repo
from lib.repo.stops import command_in
from lib.task.task import Task


@dataclass(frozen=True)
class Following:
    pull: Pull
    state: PullState
    comments: list[Json] = field(default_factory=list)
    review: dict[str, Json] = field(default_factory=dict)
    """The reviews and inline comments that no attempt has acted on, by their keys in markers."""


def follow(opened: Post, notes: Sequence[Post], repo: Repo, task: Task) -> Following:
    """Read the state of the pull request that we `opened`. `notes` are our comments on its issue.
    The logs of failed runs are put in the dossier."""
    pull = repo.threads.pull(opened.number)
    if not pull.open:
        return Following(pull, PullState("merged" if pull.merged else "closed"))
    comments, inline = repo.threads.comments(pull.number), repo.threads.inline_comments(pull.number)
    pushes = {
        data.sha: post
        for post in (opened, *notes, *repo.posts.ours(comments), *repo.posts.ours(inline))
        if (data := _data(post)).state is AttemptState.PUSHED or post is opened
    }
    if not _is_ours(pull.head, _data(opened).sha, pushes):
        return Following(pull, PullState("open", ours=False), comments)

    done = {key for post in pushes.values() for key in _data(post).review or ()}
    review = {key: item for key, item in _review(pull, inline, repo).items() if key not in done}
    times = [parse_time(i.get("submitted_at") or i["updated_at"]) for i in review.values()]
    review = {key: item for key, item in review.items() if asks_something(item, repo)}
    state = PullState(
        "open",
        conflicts=pull.mergeable is False,
        age=now() - pushes[pull.head].created_at,
        review_age=now() - max(times) if review else None,
        told=frozenset(d.state for d in map(_data, notes) if d.state and d.at == pull.head),
    )
    return Following(pull, _with_runs(state, pull, repo, task), comments, review)


def asks_something(item: Json, repo: Repo) -> bool:
    """Whether a comment wants something of us: it is more than thanks, and is no command."""
    text = item.get("body") or ""
    if command_in(text, repo):
        return False
    for pleasantry in repo.rules.patterns("pleasantries.txt") if text else ():
        text = pleasantry.sub(" ", text)
    return any(map(str.isalnum, text))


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


def _review(pull: Pull, inline: list[Json], repo: Repo) -> dict[str, Json]:
    reviews = {item["id"]: item for item in repo.threads.reviews(pull.number)}
    found = {}
    for kind, items in (("review", reviews.values()), ("inline", inline)):
        for item in items:
            whole = item if kind == "review" else reviews.get(item["pull_request_review_id"], {})
            if (
                whole.get("state") not in ("APPROVED", "DISMISSED", "PENDING")
                and not repo.posts.ours([item])
                and command_in(item.get("body") or "", repo) is None
                and repo.trusts(author(item))
            ):
                # An inline comment is dated when it was drafted, and seen when it is submitted.
                times = filter(None, (whole.get("submitted_at"), item.get("updated_at")))
                found[f"{kind}/{item['id']}"] = {**item, "submitted_at": max(times)}
    return found


def _with_runs(state: PullState, pull: Pull, repo: Repo, task: Task) -> PullState:
    """Add what the runs on the head say. Having no run is not a pass, and neither is a run that was
    cancelled or that awaits approval."""
    runs = latest_runs(pull.head, now() - state.age, repo) or []
    failed = [
        run
        for run in runs
        if run.conclusion in FAILED or (run.conclusion == "cancelled" and failed_jobs(run, repo))
    ]
    ends = {run.conclusion for run in runs}
    return replace(
        state,
        failure=add_runs(failed, repo, task) if failed else None,
        passed=ends - {"skipped", "neutral"} == {"success"},
        pending="" in ends,
    )
