"""What has happened to our pull request: its commits, its runs and its reviews."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile

from lib.base.clock import BEGINNING, now
from lib.ci.deploys import FAILED
from lib.ci.failures import failed_jobs
from lib.ci.other_checks import CheckState, other_checks, yet_to_report
from lib.ci.runs import about_checks, add_runs, latest_runs
from lib.editing.checks import Limits
from lib.editing.merging import BaseMerge
from lib.editing.states import AttemptData, AttemptState
from lib.github.posts import Post
from lib.github.records import Json, Pull
from lib.publishing.proposals import BRANCH_MOVED
from lib.pulls.ownership import PUSHES, Help, Ownership
from lib.pulls.requests import Conversation
from lib.pulls.retitled import awaiting_checks, retitled_at
from lib.pulls.rewrites import is_base_rewritten, was_given_up
from lib.pulls.steps import PATIENCE, MergeBy, PullState
from lib.pulls.updates import merge_for
from lib.repo.repo import Repo
from lib.scorecard.observing import observe_own_pull
from lib.task.task import Task

MOST_MERGES = 5
"""For one pull request, of those that need no model. Any other merge counts as an attempt."""
_ASKING = (AttemptState.ASKED, AttemptState.REFUSED)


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
    merge: BaseMerge | None = None
    """None unless it conflicts with its base or must be up to date with it."""
    shared: Collection[str] = ()
    """The files that bots and people have changed on the branch."""
    untold_merge: Sequence[str] = ()
    """The parents of a merge that we have pushed, and have yet to tell of."""


def follow(
    opened: Post,
    notes: Sequence[Post],
    limits: Limits,
    repo: Repo,
    task: Task,
    has_ended: bool = False,
    round_began: datetime = BEGINNING,
) -> Following:
    """Read the state of the pull request that we `opened`. `notes` are our comments on its issue.
    The logs of failed runs are put in the dossier. Once our work `has_ended`, only the branch and
    its base are looked at."""
    pull = repo.threads.pull(opened.number)
    observe_own_pull(pull, opened, task.memory.outcomes)
    if pull.merged:
        return Following(pull, PullState("merged"))
    comments = repo.threads.comments(pull.number)
    if was_given_up(pull, repo.posts.ours(comments), repo):
        return Following(pull, PullState("replaced"))
    if not pull.open:
        return Following(pull, PullState("closed"))
    inline, reviews = repo.threads.inline_comments(pull.number), repo.threads.reviews(pull.number)
    posts = [*comments, *reviews, *inline]
    ours = [*notes, *repo.posts.ours(comments), *repo.posts.ours(inline)]
    ownership = Ownership.read(opened, pull, ours, limits, repo)
    needs_merge = pull.mergeable is False or pull.is_behind
    if is_base_rewritten(ownership, ask_git=needs_merge):
        return Following(pull, PullState("open", rewritten=True), posts)
    if has_ended and not any(map(waits_for_a_commit, notes[-1:])):
        return Following(pull, PullState("open"), posts)
    if (helps := ownership.help_from_others) is None:
        return Following(pull, PullState("open", ours=False), posts)
    state = PullState("open", helped=bool(notes) and _has_come(notes[-1], helps))
    if has_ended:
        return Following(pull, state, posts)
    if parents := ownership.untold_merge():
        return Following(pull, replace(state, has_merged=True), posts, untold_merge=parents)

    pushes = {_data(post).sha: post for post in (opened, *ours) if _is_a_push(post, opened)}
    asked = Conversation(_data(opened), posts, notes, repo, round_began).requests()
    last = pushes.get(pull.head)
    merge = _within_limit(merge_for(pull, limits, repo, task), notes, pull) if needs_merge else None
    state = replace(
        state,
        conflicts=merge is not None and (pull.mergeable is False or bool(merge.files)),
        merge_by=_who_makes(merge) if merge else None,
        age=now() - (last.created_at if last else ownership.pushed_at()),
        review_age=asked.age,
        told=frozenset(d.state for d in map(_data, notes) if d.state and d.at == pull.head),
    )
    shared = {path for each in helps for path in each.files}
    if state.conflicts:  # the merge comes first, and is an attempt of its own
        return Following(pull, state, posts, merge=merge, shared=shared)
    parent = (_data(last).parent or "") if last else ""
    since = retitled_at(pull, notes, repo)
    state = _with_runs(state, pull, parent if parent in pushes else "", since, repo, task)
    return Following(pull, state, posts, asked.review, asked.context, merge, shared)


def waits_for_a_commit(note: Post) -> bool:
    """Whether the work that this note ended goes on once someone else has pushed."""
    data = _data(note)
    if data.state is AttemptState.WITHDRAWN:
        return bool(data.at and (data.base or BRANCH_MOVED in note.item["body"]))
    if data.state is AttemptState.CONFLICT:
        # An earlier release gave up at a conflict for good, and its note names no base.
        return bool(data.base)
    return bool(data.at) and data.state in _ASKING


def _has_come(note: Post, helps: Sequence[Help]) -> bool:
    """A bot that keeps every branch up to date has not answered our question."""
    if not waits_for_a_commit(note):
        return False
    data = _data(note)
    since = takewhile(lambda each: each.after != data.at, helps)
    is_asking = data.state in _ASKING and not data.base
    return any(each.before == data.at for each in helps) and any(
        each.files or not (is_asking and each.is_by_a_bot) for each in since
    )


def _within_limit(merge: BaseMerge | None, notes: Sequence[Post], pull: Pull) -> BaseMerge | None:
    """On a busy base, a pull request that nobody merges would get merges and notes for ever."""
    steps = [_data(post) for post in notes if post.created_at >= pull.created_at]
    states = [each.state for each in steps]
    made = states.count(AttemptState.UPDATED) + sum(each.begins_a_renewal for each in steps)
    if not merge or merge.for_the_model or made < MOST_MERGES:
        return merge
    if AttemptState.BEHIND in states and pull.mergeable is not False:
        return None
    return replace(merge, why_not=f"I have done so {MOST_MERGES} times already")


def _who_makes(merge: BaseMerge) -> MergeBy:
    if merge.why_not:
        return MergeBy.PERSON
    return MergeBy.MODEL if merge.for_the_model else MergeBy.COMMAND if merge.files else MergeBy.GIT


def _is_a_push(post: Post, opened: Post) -> bool:
    return post is opened or _data(post).state in PUSHES


def _data(post: Post) -> AttemptData:
    return post.marker.read(AttemptData)


def _with_runs(
    state: PullState, pull: Pull, before: str, retitled: datetime | None, repo: Repo, task: Task
) -> PullState:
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
    if retitled and (waiting := awaiting_checks(state, retitled, runs, failed, others)):
        return waiting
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
        has_other_ci=bool(others.checks),
    )
