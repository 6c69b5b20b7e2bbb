"""Give up a pull request whose base was rewritten.

Our branch still has the commits that the base has lost, so a merge would bring them back.
"""

from collections.abc import Iterable
from datetime import timedelta

from lib.base.subject import Kind, Subject
from lib.editing.notes import Note, state_of
from lib.editing.states import AttemptState
from lib.effects.kinds import AmendPull, Comment, Effect
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.pushes import pushes_to
from lib.github.records import Pull
from lib.pulls.ownership import Ownership
from lib.repo.repo import Repo
from lib.task.task import Task

_LONGEST_KEPT = timedelta(days=7)
"""A change may have waited in memory for a while before its pull request was opened."""


def is_base_rewritten(ownership: Ownership, ask_git: bool = False) -> bool:
    """Unless `ask_git` is set, we fetch only if GitHub lists a force-push or cannot list any."""
    pull, repo = ownership.pull, ownership.repo
    listed = pushes_to(repo.client, repo.name, pull.base_branch, forced=True)
    forced = [push for push in listed or () if push.time >= pull.created_at - _LONGEST_KEPT]
    if not (ask_git or forced or listed is None):
        return False
    remote = repo.remote
    if not (base := remote.branch(pull.base_branch)):
        return False
    ours = (remote.commit(each.sha) for each in ownership.pushed if each.base or not each.parent)
    starts, default = {commit.parents()[-1] for commit in ours if commit}, repo.default_tip()
    if default and default != base:  # a person may have given the pull request another base
        starts = {sha for sha in starts if not remote.contains(default.sha, sha)}
    # This also finds what a person merged in before the base was rewritten.
    forks = (remote.merge_base(pull.head, push.before) for push in forced)
    beneath = starts | {fork.sha for fork in forks if fork}
    lost = [sha for sha in beneath if not remote.contains(base.sha, sha)]
    if not lost or any(remote.contains(pull.head, sha) for sha in lost):
        return bool(lost)
    # "Update with rebase" copies the lost commits. A person who left them out has taken over.
    return ownership.help_from_others is not None


def why_closed(pull: Pull, has_successor: bool, task: Task) -> Comment:
    """This comment is how a later run, even one with no memory, knows that we closed the pull
    request ourselves and that no person said no."""
    task.admit(needs_model=False, writes=["pull_requests"])
    marker = Marker(task.name, Subject.of(Kind.PULL, pull.number) / "rewritten")
    note = Note(marker, pull.number, "", quiet=[AttemptState.REWRITTEN])
    return say_rewritten(note, pull, has_successor, task)


def say_rewritten(note: Note, pull: Pull, has_successor: bool, task: Task) -> Comment:
    into = f"#{pull.number}"
    return note.say(task, AttemptState.REWRITTEN, into=into, pull=pull, has_successor=has_successor)


def closing(pull: Pull) -> Effect:
    """It must come after `why_closed`."""
    return AmendPull(pull.number, close=True)


def was_given_up(pull: Pull, ours: Iterable[Post], repo: Repo) -> bool:
    """Whether we have closed it because its base was rewritten. `ours` are our comments on it.

    If a person has reopened it, they have read why, and it is not for us to close again.
    """
    if not any(state_of(post) is AttemptState.REWRITTEN for post in ours):
        return False
    return not pull.open or any(
        event.kind == "closed" and event.actor.lower() == repo.login.lower()
        for event in repo.threads.events(pull.number)
    )
