"""Bring a pull request up to date with its base, by a merge."""

from collections.abc import Sequence

from lib.base.clock import now
from lib.editing.checks import Limits
from lib.editing.job import EditJob
from lib.editing.merging import BaseMerge, planned
from lib.editing.notes import Note
from lib.editing.states import AttemptState
from lib.effects.kinds import THE_REASON, Comment, Effect, Guard, Propose
from lib.git.writing import build, merged
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.task import Task


def merge_for(pull: Pull, limits: Limits, repo: Repo, task: Task) -> BaseMerge | None:
    """None if the branch is up to date, which GitHub may have yet to notice."""
    fork, head = repo.remote.pull(pull)
    if not (base := repo.remote.branch(pull.base_branch)) or fork == base:
        return None
    if not fork:
        return BaseMerge(pull, head, base, base, why_not="the two share no history")
    return planned(BaseMerge(pull, head, base, fork), limits, task)


def merge_cleanly(
    merge: BaseMerge, guard: Guard, note: Note, repo: Repo, task: Task
) -> list[Effect]:
    """No model is asked, and no attempt is used. If the merge is not pushed, our work goes on."""
    task.admit(needs_model=False, writes=["contents"])
    pull, head, into = merge.pull, merge.head, f"#{merge.pull.number}"
    behind = note.with_data(at=head.sha)
    if merging := repo.set_to_merge(pull.branch, pull.number):
        why = f"{merging}, so I push nothing to it"
        return [behind.say(task, AttemptState.BEHIND, into=into, why=why)]
    message = repo.commit_message(merge.title)
    draft = merge.draft(repo.committer(), int(now().timestamp()), message, [])
    sha = build(draft, head).sha
    # GitHub may refuse a merge that brings a changed workflow, since we may not write those.
    withdrawn = behind.say(task, AttemptState.BEHIND, into=into, why=THE_REASON)
    return [
        Propose(pull.branch, head.sha, draft, sha, None, guard, [withdrawn]),
        say_merged(note, pull, sha, draft.parents, task),
    ]


def say_merged(note: Note, pull: Pull, sha: str, parents: Sequence[str], task: Task) -> Comment:
    before, base = parents
    note = note.with_data(sha=sha, parent=before, base=base, branch=pull.branch, at=before)
    return note.say(task, AttemptState.UPDATED, into=f"#{pull.number}")


def merge_job(merge: BaseMerge, limits: Limits, task: Task, seconds: int = 0) -> EditJob:
    """Have the model resolve the conflicts. The dossier's `task.md` must say what the pull request
    is for. The instructions go there too, so that an `edit.md` from PROMPTS_DIR needs none."""
    purpose = (task.dossier.folder / "task.md").read_text(encoding="utf-8")
    task.dossier.add("task.md", f"{task.describe('_merge.task.md', merge=merge)}\n{purpose}")
    task.topics.update(merge.files)
    start, head = merged(merge.head, merge.as_data), merge.head.sha
    return EditJob("merge", start, limits, merge.pull.branch, head, merge.base, seconds, merge)
