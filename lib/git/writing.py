"""Build a commit from plain data. The same draft always gives the same commit."""

import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # every effect's module imports this one, and an idle tick runs no git
    from lib.git.commit import Commit


class Splice(NamedTuple):
    """Put `text` in the place of the old file's bytes from `start` to `end`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class FileEdit:
    """The changes to one file."""

    path: str
    mode: str
    """git's mode for the file, such as 100644. It is empty if the file is deleted."""
    splices: list[Splice]
    source: str = ""
    """The old path of a moved file. The splices apply to the file there."""


@dataclass(frozen=True)
class Undo:
    """Take back what changed between two commits, as `git revert` does."""

    before: str
    after: str


@dataclass(frozen=True)
class Merging:
    """Merge a commit in, before any file is edited."""

    other: str
    fork: str
    """The merge base. It is stored, so that building the commit again needs no history."""
    from_other: list[str] = field(default_factory=list)
    """Files that are not merged, but taken from `other` as they are."""


class CannotMerge(Exception):
    """git is older than 2.38."""


class CannotUndo(Exception):
    """Later changes conflict with an `Undo`, or git cannot work out whether they do."""

    def __init__(self, paths: list[str], git_is_too_old: bool = False) -> None:
        super().__init__("git is older than 2.38" if git_is_too_old else "it conflicts")
        self.paths, self.git_is_too_old = paths, git_is_too_old


@dataclass(frozen=True)
class Draft:
    """A commit that is described as data and not yet built.

    It holds only the new lines, so storing a draft stores no secret that a file already had.
    """

    start: str
    """The commit whose files are edited."""
    parents: list[str]
    author: str
    time: int
    message: str
    files: list[FileEdit]
    undo: Undo | None = None
    """It takes the place of `files`, and is as small for any size of change."""
    merge: Merging | None = None
    """With this, `files` are edits to the result of the merge, conflict markers and all."""

    @property
    def needs(self) -> list[str]:
        """The commits that must be fetched before this one is built."""
        undone = [self.undo.before, self.undo.after] if self.undo else []
        merged = [self.merge.other, self.merge.fork] if self.merge else []
        return [self.start, *self.parents, *undone, *merged]

    def describe(self) -> str:
        """List each file with its new lines."""
        rows = [f"revert {self.undo.before}..{self.undo.after}"] if self.undo else []
        rows += [f"merge {self.merge.other}"] if self.merge else []
        for file in self.files:
            moved = f" (moved from {file.source})" if file.source else ""
            rows.append(file.path + moved if file.mode else f"{file.path} (deleted)")
            rows += [f"  +{line}" for each in file.splices for line in each.text.splitlines()]
        return "\n".join(rows) + "\n"


def build(draft: Draft, start: "Commit") -> "Commit":
    """Build the commit.

    We use no work tree, so no hook, filter, attribute or ignore rule can change the result.
    """
    if draft.merge:
        start = merged(replace(start, sha=draft.start), draft.merge)
    tree = _undone(draft.undo, start) if draft.undo else _edited(draft.files, start)
    header = [f"tree {tree}", *(f"parent {sha}" for sha in draft.parents)]
    header += [f"{role} {draft.author} {draft.time} +0000" for role in ("author", "committer")]
    text = "\n".join([*header, "", draft.message, ""])
    return replace(start, sha=_store("commit", text.encode(), start))


def merged(start: "Commit", merging: Merging) -> "Commit":
    """A commit with the files of the merge, which has markers where the two sides conflict."""
    other, fork = replace(start, sha=merging.other), replace(start, sha=merging.fork)
    if not (merge := start.merged_with(other, base=fork)):
        raise CannotMerge("git is older than 2.38")
    tree = merge.tree
    if merging.from_other:
        rows = start.git("ls-tree", "-r", "-z", other.sha, "--", *merging.from_other)
        start.git("read-tree", tree)
        start.git("update-index", "-z", "--index-info", stdin=rows)
        tree = start.git.text("write-tree")
    return replace(start, sha=tree).copy()


def spliced(old: bytes, splices: list[Splice]) -> bytes:
    parts, done = [], 0
    for splice in splices:
        parts += [old[done : splice.start], splice.text.encode()]
        done = splice.end
    return b"".join([*parts, old[done:]])


def _edited(files: list[FileEdit], start: "Commit") -> str:
    git, rows = start.git, []
    # Deletions go first, so that a new file can take the path of a deleted folder.
    for file in sorted(files, key=lambda file: bool(file.mode)):
        entry = f"0 {'0' * len(start.sha)}"
        if file.mode:
            data = spliced(start.read(file.source or file.path) or b"", file.splices)
            entry = f"{file.mode} {_store('blob', data, start)}"
        rows.append(f"{entry}\t".encode() + os.fsencode(file.path) + b"\0")
    git("read-tree", start.sha)
    git("update-index", "-z", "--index-info", stdin=b"".join(rows))
    return git.text("write-tree")


def _undone(undo: Undo, start: "Commit") -> str:
    before, after = replace(start, sha=undo.before), replace(start, sha=undo.after)
    if not start.changed_since(after):  # this needs no merge, so any git can do it
        return start.git.text("rev-parse", f"{before.sha}^{{tree}}")
    if not (merge := start.merged_with(before, base=after)):
        raise CannotUndo([], git_is_too_old=True)
    if not merge.is_clean:
        raise CannotUndo(merge.conflicts)
    return merge.tree


def _store(kind: str, data: bytes, start: "Commit") -> str:
    return start.git("hash-object", "-w", "-t", kind, "--stdin", stdin=data).decode().strip()
