"""Merge the base into our branch: who may resolve its conflicts, and what a resolution must be."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lib.config.rules import Rules
from lib.editing.checks import Limits
from lib.editing.commands import LOCK
from lib.editing.copy import Refusal
from lib.evidence.tree import Selection
from lib.git.commit import Commit
from lib.git.writing import Draft, FileEdit, Merging
from lib.github.records import Pull
from lib.task.task import Task

_MARKER = re.compile(rb"(?m)^(?:<{7}|={7}|>{7}|\|{7})(?: |\r?$)")


@dataclass(frozen=True)
class BaseMerge:
    """What git makes of a pull request's branch and its base."""

    pull: Pull
    head: Commit
    base: Commit
    fork: Commit
    """Their merge base."""
    files: Sequence[str] = ()
    """Those that conflict."""
    lock_files: Sequence[str] = ()
    """Those of them that start as the base's, for `changes.lock` to renew."""
    why_not: str = ""
    """Why a person must make this merge."""

    @property
    def for_the_model(self) -> list[str]:
        return [path for path in self.files if path not in self.lock_files]

    @property
    def as_data(self) -> Merging:
        return Merging(self.base.sha, self.fork.sha, list(self.lock_files))

    @property
    def title(self) -> str:
        """In git's own words, which checks on commit messages know and pass over."""
        return f"Merge branch '{self.pull.base_branch}' into {self.pull.branch}"

    def draft(self, author: str, time: int, message: str, edits: list[FileEdit]) -> Draft:
        parents = [self.head.sha, self.base.sha]
        return Draft(self.head.sha, parents, author, time, message, edits, merge=self.as_data)


def planned(merge: BaseMerge, limits: Limits, task: Task) -> BaseMerge:
    """Add what conflicts, and whether a person is needed."""
    if not (made := merge.head.merged_with(merge.base, merge.fork)):
        return replace(merge, why_not="my git is older than 2.38")
    renewed = [path for path in made.conflicts if _can_renew(path, merge.base, limits, task)]
    merge = replace(merge, files=made.conflicts, lock_files=renewed)
    if any(is_for_a_person(path, limits, task.rules) for path in merge.for_the_model):
        return replace(merge, why_not="a protected file or a lock file conflicts")
    if len(merge.for_the_model) > limits.files:
        return replace(merge, why_not="too many files conflict")
    if not made.is_clean and not _is_plain_text(merge, Commit(merge.head.git, made.tree)):
        return replace(merge, why_not="not every conflict is between lines of text that I may edit")
    return merge


def is_for_a_person(path: str, limits: Limits, rules: Rules) -> bool:
    return any(rules.paths(name)(path) for name in (*limits.lists, "lock-files.txt"))


def check_edits(merge: BaseMerge, edits: Sequence[FileEdit]) -> Iterator[Refusal]:
    """What holds for the model's part of a merge, besides all that holds for any change."""
    for edit in edits:
        if edit.path not in merge.files:
            yield Refusal("only the files that conflict may change", edit.path)


def check_resolved(merge: BaseMerge, commit: Commit) -> Iterator[Refusal]:
    for path in merge.for_the_model:
        # A file can have such lines of its own, as under a heading in reStructuredText.
        left, ours, bases, common = (
            _markers(each, path) for each in (commit, merge.head, merge.base, merge.fork)
        )
        if left > max(ours, bases, ours + bases - common):
            yield Refusal("a conflict marker is left", path)
    if merge.for_the_model and not commit.changed_since(merge.base):
        yield Refusal("nothing would be left of the pull request's own change")


def _can_renew(path: str, base: Commit, limits: Limits, task: Task) -> bool:
    will_lock = LOCK in task.config.changes.commands and task.settings.runner.kind != "none"
    is_lock = task.rules.paths("lock-files.txt")(path)
    may_change = limits.only is None and not task.rules.paths("protected.txt")(path)
    return will_lock and is_lock and may_change and base.read(path) is not None


def _is_plain_text(merge: BaseMerge, merged: Commit) -> bool:
    """git writes no markers for a binary file, a link, or a file that one side has deleted."""
    paths, shown = merge.for_the_model, Selection()
    entries = merged.files(*paths) if paths else []
    has_markers = (
        entry.mode.startswith("100")
        and shown.takes(entry.path, entry.size)
        and _markers(merged, entry.path)
        > max(_markers(side, entry.path) for side in (merge.head, merge.base))
        for entry in entries
    )
    return bool(merge.files) and len(entries) == len(paths) and all(has_markers)


def _markers(commit: Commit, path: str) -> int:
    return len(_MARKER.findall(commit.read(path) or b""))
