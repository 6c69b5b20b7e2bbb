"""Build a commit from plain data. The same draft always gives the same commit."""

import os
from dataclasses import dataclass, replace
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

    def describe(self) -> str:
        """List each file with its new lines."""
        rows = []
        for file in self.files:
            rows.append(file.path if file.mode else f"{file.path} (deleted)")
            rows += [f"  +{line}" for each in file.splices for line in each.text.splitlines()]
        return "\n".join(rows) + "\n"


def build(draft: Draft, start: "Commit") -> "Commit":
    """Build the commit.

    We use no work tree, so no hook, filter, attribute or ignore rule can change the result.
    """
    git, rows = start.git, []

    def store(kind: str, data: bytes) -> str:
        return git("hash-object", "-w", "-t", kind, "--stdin", stdin=data).decode().strip()

    # Deletions go first, so that a new file can take the path of a deleted folder.
    for file in sorted(draft.files, key=lambda file: bool(file.mode)):
        entry = f"0 {'0' * len(start.sha)}"
        if file.mode:
            data = start.read(file.path) or b""
            for splice in reversed(file.splices):
                data = data[: splice.start] + splice.text.encode() + data[splice.end :]
            entry = f"{file.mode} {store('blob', data)}"
        rows.append(f"{entry}\t".encode() + os.fsencode(file.path) + b"\0")
    git("read-tree", start.sha)
    git("update-index", "-z", "--index-info", stdin=b"".join(rows))
    header = [f"tree {git.text('write-tree')}", *(f"parent {sha}" for sha in draft.parents)]
    header += [f"{role} {draft.author} {draft.time} +0000" for role in ("author", "committer")]
    return replace(start, sha=store("commit", "\n".join([*header, "", draft.message, ""]).encode()))
