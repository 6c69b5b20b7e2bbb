"""Bring our pull request up to date with its base, by a merge."""

from dataclasses import replace

from lib.base.clock import now
from lib.editing.attempt import check_not_set_to_merge
from lib.editing.checks import Limits
from lib.editing.merging import BaseMerge, plan_merge
from lib.editing.notes import Note
from lib.editing.states import AttemptState
from lib.effects.kinds import THE_REASON, Comment, Effect, Guard, Propose
from lib.git.writing import Draft, build
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.task import Task

MOST_MERGES = 5
"""For one pull request. A merge with a conflict is an attempt, and counts as that."""


def needed_merge(pull: Pull, made: int, limits: Limits, repo: Repo) -> BaseMerge | None:
    """The merge that GitHub asks for, after we have `made` so many. None if it asks for none, or if
    it has yet to notice that the branch is up to date."""
    if pull.mergeable is not False and not pull.is_behind:
        return None
    fork, head = repo.remote.pull(pull)
    if not (base := repo.remote.branch(pull.base_branch)) or fork == base:
        return None
    if not fork:
        return BaseMerge(head, base, base, why_not="the two share no history")
    merge = plan_merge(head, base, fork, limits, repo.rules)
    if made >= MOST_MERGES and not merge.files:
        return replace(merge, why_not=f"I have merged it in {MOST_MERGES} times already")
    return merge


def merge_cleanly(
    merge: BaseMerge, pull: Pull, guard: Guard, note: Note, repo: Repo, task: Task
) -> list[Effect]:
    """No model is asked, and no attempt is used."""
    task.admit(needs_model=False, writes=["contents"])
    check_not_set_to_merge(pull.branch, pull.number, note, repo, task)
    head, time = merge.head, int(now().timestamp())
    parents, author = [head.sha, merge.base.sha], repo.committer()
    draft = Draft(head.sha, parents, author, time, merge.message, [], merge=merge.as_data)
    sha = build(draft, head).sha
    merged = note.with_data(sha=sha, parent=head.sha, branch=pull.branch, base=merge.base.sha)
    return [
        Propose(pull.branch, head.sha, draft, sha, None, guard, [not_merged(note, pull, task)]),
        merged.say(task, AttemptState.UPDATED, into=f"#{pull.number}"),
    ]


def not_merged(note: Note, pull: Pull, task: Task) -> Comment:
    """What we say if the merge is not pushed after all. GitHub may refuse one that brings in a
    change to a workflow, since we never have the permission for those. Our work goes on."""
    return note.say(task, AttemptState.BEHIND, into=f"#{pull.number}", why=THE_REASON)
