"""Whether a branch is still ours after others have pushed to it.

Only a commit's content and GitHub's record of the push count. Its message and author never do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import now
from lib.base.errors import Wait
from lib.editing.checks import Limits
from lib.editing.merging import is_for_a_person
from lib.editing.notes import state_of
from lib.editing.states import AttemptState
from lib.evidence.diff import FileDiff, file_diffs
from lib.git.commit import Commit
from lib.github.posts import Post
from lib.github.pushes import Push, pushes_to
from lib.github.records import Pull
from lib.repo.repo import Repo

ASKS_FOR_A_COMMIT = (AttemptState.REFUSED, AttemptState.ASKED)
"""After these, a person may make the part of the change that we may not."""
_MOST_STEPS = 100
_LONGEST_LAG = timedelta(minutes=5)


@dataclass(frozen=True)
class Ownership:
    pull: Pull
    parents: Mapping[str, str]
    """Each commit that we pushed, with the one before it. That is empty where we need look no
    further back."""
    posts: Sequence[Post]
    """What we have said about this pull request."""
    limits: Limits
    repo: Repo

    def is_ours(self) -> bool:
        """Walk back from the head. While every commit is ours, this costs no request."""
        sha, pushes = self.pull.head, None
        for _ in range(len(self.parents) + _MOST_STEPS):
            if sha in self.parents:
                if not (sha := self.parents[sha]):
                    return True
                continue
            pushes = self._pushes() if pushes is None else pushes
            push = next((each for each in pushes if each.after == sha), None)
            pushes = pushes[pushes.index(push) + 1 :] if push else pushes
            if not (sha := self._before(sha, push)):
                break
        if sha == "" and self._is_record_late():
            raise Wait("GitHub does not say yet who pushed to its pull request")
        return False

    def pushed_at(self) -> datetime:
        """When a head that is not ours was pushed."""
        times = (push.time for push in self._pushes() if push.after == self.pull.head)
        return next(times, self.pull.updated_at)

    def _pushes(self) -> list[Push]:
        return pushes_to(self.repo.client, self.repo.name, self.pull.branch) or []

    def _is_record_late(self) -> bool:
        if now() - self.pull.updated_at > _LONGEST_LAG:
            return False
        pushes = pushes_to(self.repo.client, self.repo.name, self.pull.branch)
        return pushes is not None and all(push.after != self.pull.head for push in pushes)

    def _before(self, sha: str, push: Push | None) -> str:
        """Where the branch was before someone else's commit. Empty if that is their own work."""
        if push and push.actor.endswith("[bot]") and not push.is_forced:
            return push.before
        remote = self.repo.remote
        fork, commit = remote.earlier_head(sha, self.pull)
        if not fork or not commit:
            return ""
        earlier = [push.before] if push and push.is_forced else commit.parents()
        earlier = [each for each in earlier if len(earlier) == 1 or each != fork.sha]
        if len(earlier) != 1:  # it merges something other than the base
            return ""
        old_fork, old = remote.earlier_head(earlier[0], self.pull)
        if not old_fork or not old:
            return ""
        if _only_brings_the_base(commit, fork, old, old_fork):
            return old.sha
        files = list(file_diffs(old, commit, in_full=True)) if fork == old_fork else []
        return old.sha if files and all(map(self._was_asked_for, files)) else ""

    def _was_asked_for(self, file: FileDiff) -> bool:
        """Whether this is a change that we could not make, or our own patch or suggestion."""
        notes = [post for post in self.posts if state_of(post) in ASKS_FOR_A_COMMIT]
        paths = {file.path, file.old_path or file.path}
        if notes and all(is_for_a_person(path, self.limits, self.repo.rules) for path in paths):
            return True
        changed = [line for line in file.lines() if line.sign != " "]
        added = {line.text for line in changed if line.sign == "+"}
        patches = [rows for post in notes if f"+++ b/{file.path}" in (rows := _rows(post))]
        if changed and any({each.sign + each.text for each in changed} <= p for p in patches):
            return True
        suggestions = [
            post
            for post in self.posts
            if post.item.get("path") == file.path and "```suggestion" in post.item["body"]
        ]
        suggested = {row for post in suggestions for row in _rows(post)}
        replaced = sum(_lines_under(post) for post in suggestions)
        removed = sum(line.sign == "-" for line in changed)
        return bool(added) and added <= suggested and removed <= replaced


def _only_brings_the_base(new: Commit, fork: Commit, old: Commit, old_fork: Commit) -> bool:
    """Whether `new` is `old` brought up to date by a merge or a rebase. In a file that conflicts,
    any resolution counts. Each fork is that commit's merge base."""
    if merge := old.merged_with(fork, base=old_fork):
        return set(new.changed_since(Commit(new.git, merge.tree))) <= set(merge.conflicts)
    # This git cannot merge, so we allow any content in the files that both sides have changed.
    ours, bases = set(old.changed_since(old_fork)), set(fork.changed_since(old_fork))
    return set(new.changed_since(fork)) <= ours and set(new.changed_since(old)) <= bases


def _rows(post: Post) -> set[str]:
    return set(post.item["body"].splitlines())


def _lines_under(comment: Post) -> int:
    last = comment.item.get("original_line") or 0
    return int(last - (comment.item.get("original_start_line") or last) + 1)
