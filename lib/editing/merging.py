"""Merge the base into our branch: who may resolve its conflicts, and what a resolution must be."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.editing.checks import Limits
from lib.editing.copy import Refusal
from lib.evidence.tree import TreeCopier
from lib.git.commit import Commit
from lib.git.writing import FileEdit, Merging

_MARKER = re.compile(rb"(?m)^(?:<{7}|={7}|>{7}|\|{7})(?: |\r?$)")


@dataclass(frozen=True)
class BaseMerge:
    """What git makes of our branch and its base."""

    head: Commit
    base: Commit
    fork: Commit
    """Their merge base."""
    files: Sequence[str] = ()
    """Those that conflict."""
    why_not: str = ""
    """Why a person must make this merge."""

    @property
    def as_data(self) -> Merging:
        return Merging(self.base.sha, self.fork.sha)

    @property
    def message(self) -> str:
        return f"Merge the base branch at {self.base.sha[:7]}"


def plan_merge(head: Commit, base: Commit, fork: Commit, limits: Limits, rules: Rules) -> BaseMerge:
    if not (merge := head.merged_with(base, fork)):
        return BaseMerge(head, base, fork, why_not="my git is older than 2.38")
    merged, why_not = Commit(head.git, merge.tree), ""
    if any(is_for_a_person(path, limits, rules) for path in merge.conflicts):
        why_not = "a protected file or a lock file conflicts"
    elif len(merge.conflicts) > limits.files:
        why_not = "too many files conflict"
    elif not merge.is_clean and not _is_plain_text(merge.conflicts, merged, head, base):
        why_not = "not every conflict is between lines of text that the model may read"
    return BaseMerge(head, base, fork, merge.conflicts, why_not)


def is_for_a_person(path: str, limits: Limits, rules: Rules) -> bool:
    return any(rules.paths(name)(path) for name in (*limits.lists, "lock-files.txt"))


def check_resolution(
    merge: BaseMerge, edits: Sequence[FileEdit], commit: Commit, secrets: Secrets
) -> Iterator[Refusal]:
    """What holds for a resolution, besides all that holds for any change."""
    for edit in edits:
        if edit.path not in merge.files:
            yield Refusal("only the files that conflict may change", edit.path)
        # A line of the base's that was moved is in no diff against the base, but would be stored.
        text = "\n".join(splice.text for splice in edit.splices)
        if secrets.first_in(text) is not None or secrets.scrub(text) != text:
            yield Refusal("it rewrites a line that holds something like a credential", edit.path)
    for path in merge.files:
        # A file can have such lines of its own, as under a heading in reStructuredText.
        left, ours, bases, common = (
            _markers(each, path) for each in (commit, merge.head, merge.base, merge.fork)
        )
        if left > max(ours, bases, ours + bases - common):
            yield Refusal("a conflict marker is left", path)


def _is_plain_text(paths: Sequence[str], merged: Commit, head: Commit, base: Commit) -> bool:
    """git writes no markers for a binary file, a link, or a file that one side has deleted."""
    shown, entries = TreeCopier(), merged.files(*paths) if paths else []
    return 0 < len(entries) == len(paths) and all(
        entry.mode.startswith("100")
        and shown.takes(entry.path, entry.size)
        and _markers(merged, entry.path) > max(_markers(c, entry.path) for c in (head, base))
        for entry in entries
    )


def _markers(commit: Commit, path: str) -> int:
    return len(_MARKER.findall(commit.read(path) or b""))
