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
from lib.repo.repo import Repo
from lib.task.task import Task

_LONGEST_KEPT = timedelta(days=7)
"""A change may have waited in memory for a while before its pull request was opened."""


def is_base_rewritten(pull: Pull, built: Iterable[str], repo: Repo, ask_git: bool = False) -> bool:
    """`built` are those commits of ours whose last parent came from the base.

    Unless `ask_git` is set, we fetch only if GitHub lists a force-push or cannot list any.
    """
    listed = pushes_to(repo.client, repo.name, pull.base_branch, forced=True)
    forced = [push for push in listed or () if push.time >= pull.created_at - _LONGEST_KEPT]
    if not (ask_git or forced or listed is None):
        return False
    remote = repo.remote
    if not (base := remote.branch(pull.base_branch)):
        return False
    beneath = {sha for each in built if (c := remote.commit(each)) for sha in c.parents()[-1:]}
    # A person may have merged in more of the base before it was rewritten.
    forks = (remote.merge_base(pull.head, push.before) for push in forced)
    beneath |= {fork.sha for fork in forks if fork}
    return not all(remote.contains(base.sha, sha) for sha in beneath)


def why_closed(pull: Pull, task: Task) -> Comment:
    marker = Marker(task.context.agent, Subject.of(Kind.PULL, pull.number) / "note" / "rewritten")
    note = Note(marker, pull.number, "", quiet=[AttemptState.REWRITTEN])
    return say_rewritten(note, pull, task)


def say_rewritten(note: Note, pull: Pull, task: Task) -> Comment:
    values = {"into": f"#{pull.number}", "old_branch": pull.branch, "onto": pull.base_branch}
    return note.say(task, AttemptState.REWRITTEN, **values)


def closing(pull: Pull, task: Task) -> list[Effect]:
    """The comment comes first. It is how a later run, even one with no memory, knows that we closed
    the pull request ourselves and that no person said no."""
    task.admit(needs_model=False, writes=["pull_requests"])
    return [why_closed(pull, task), AmendPull(pull.number, close=True)]


def was_given_up(ours: Iterable[Post]) -> bool:
    """Whether our comments on a closed pull request say that its base was rewritten."""
    return any(state_of(post) is AttemptState.REWRITTEN for post in ours)
