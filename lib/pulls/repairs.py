"""Repair a pull request of ours until it is green, whichever agent opened it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lib.editing.attempt import add_posts
from lib.editing.checks import Limits
from lib.editing.job import EditJob
from lib.editing.notes import Note
from lib.editing.opening import Target
from lib.editing.states import MENDED, AttemptData, AttemptState
from lib.effects.kinds import Effect, Guard
from lib.evidence.diff import file_diffs
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Json, author, inline_root
from lib.pulls.following import Following
from lib.pulls.steps import MergeBy
from lib.pulls.updates import merge_cleanly, merge_job, say_merged
from lib.pulls.wishes import count_words
from lib.repo.repo import Repo
from lib.task.task import Task

QUIET_STATES = (AttemptState.CHARGED, AttemptState.PUSHED, AttemptState.INTERRUPTED)
"""After these we go on by ourselves, so the team's channel need not hear of them."""


def last_state(notes: Sequence[AttemptData]) -> AttemptState | None:
    """A round's present state. It is usually that of the last note. But the note of an attempt
    that was given back is edited when the attempt is made after all, and others may follow it."""
    attempts = {each.attempt: each.state for each in notes if each.attempt}
    has_died = any(each.state is AttemptState.DIED for each in notes)
    if AttemptState.CHARGED in attempts.values() and not has_died:
        return AttemptState.CHARGED
    return notes[-1].state if notes else None


def attempts_made(notes: Sequence[AttemptData]) -> int:
    """The number of the last attempt that counts. People delete comments, so any note about an
    attempt will do, and not only the one that began it."""
    counted = (each for each in notes if each.state is not AttemptState.RETURNED)
    return max((each.attempt for each in counted), default=0)


def before_rewrite(notes: Sequence[AttemptData]) -> Sequence[AttemptData]:
    """The notes about pull requests that we closed because their base was rewritten."""
    places = [n for n, each in enumerate(notes) if each.state is AttemptState.REWRITTEN]
    return notes[: max(places, default=0)]


def failures_repaired(notes: Sequence[AttemptData]) -> frozenset[str]:
    return frozenset(d.failure for d in notes if d.state in MENDED and d.failure)


def repair_job(
    following: Following, kind: str, limits: Limits, repo: Repo, task: Task, seconds: int = 0
) -> EditJob:
    """Add the pull request's diff and its reviews to the dossier, and describe the edit."""
    pull = following.pull
    fork, head = repo.remote.pull(pull)
    if fork:
        task.dossier.add("changes.diff", "\n".join(f.patch() for f in file_diffs(fork, head)))
    _add_review(following, repo, task)
    if following.merge and following.state.conflicts:
        return replace(merge_job(following.merge, limits, task, seconds), shared=following.shared)
    return EditJob(kind, head, limits, pull.branch, head.sha, fork, seconds, None, following.shared)


def target_of(following: Following) -> Target:
    return Target(following.pull.number, title=following.pull.title)


def charge_of_repair(note: Note, following: Following, earlier: Sequence[Post]) -> Note:
    """Make the note that counts an attempt record what that attempt responds to."""
    words = {key: count_words(item["body"]) for key, item in following.review.items()}
    note = note.with_data(failure=following.state.failure, review=list(words), words=words or None)
    note = note.with_data(at=following.pull.head)
    if following.state.merge_by is MergeBy.COMMAND:
        made = sum(post.marker.read(AttemptData).begins_a_renewal for post in earlier)
        marker = Marker(note.marker.agent, note.marker.subject / "lock" / made)
        note = replace(note, marker=marker).with_data(attempt=0)
    # An attempt that was given back has its note already, and the channel has heard of it.
    is_new = all(post.marker != note.marker for post in earlier)
    if is_new and following.state.failure is not None:
        return replace(note, quiet=set(note.quiet) - {AttemptState.CHARGED})
    return note


def merge_step(
    following: Following, guard: Guard, note: Note, repo: Repo, task: Task
) -> list[Effect]:
    """Merge the base in, or tell of the merge that a killed run has pushed."""
    if following.merge:
        return merge_cleanly(following.merge, guard, note, repo, task)
    task.admit(needs_model=False)
    return [say_merged(note, following.pull, following.pull.head, following.untold_merge, task)]


def about_the_head(note: Note, following: Following | None) -> Note:
    """Make a note record the head that it is about, and the base that is to be merged in."""
    if not following:
        return note
    base = following.merge.base.sha if following.merge else ""
    return note.with_data(at=following.pull.head, base=base)


def outcome_of(charge: Note) -> Note:
    return replace(charge, marker=Marker(charge.marker.agent, charge.marker.subject / "outcome"))


def facts_of(
    state: AttemptState, following: Following | None, notes: Sequence[Post]
) -> dict[str, Any]:
    """The values that the note about this state needs."""
    values: dict[str, Any] = {"into": f"#{following.pull.number}" if following else "", "files": []}
    if following and state in (AttemptState.GREEN, AttemptState.PENDING):
        values["notes"] = following.state.about_checks
        values["is_draft"] = following.pull.draft
        values["other_ci"] = following.state.has_other_ci
    if state is AttemptState.DIED:
        branches = (post.marker.read(AttemptData).branch for post in reversed(notes))
        values["branch"] = next(filter(None, branches))
    if following and following.merge and state in (AttemptState.CONFLICT, AttemptState.BEHIND):
        merge = following.merge
        why = "my attempts are used up" if merge.files else "my own merge was not pushed"
        values |= {"files": merge.files, "why": merge.why_not or why}
    return values


def _add_review(following: Following, repo: Repo, task: Task) -> None:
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
