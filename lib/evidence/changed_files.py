"""The files that differ between two commits, with their sizes and without their contents."""

import os
from dataclasses import dataclass

from lib.evidence.file_diff import FileDiff
from lib.evidence.patches import Binary, Patch
from lib.git.command import GitFailed
from lib.git.commit import Commit, Entry

ABSENT, SUBMODULE = "000000", "160000"
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed", "T": "changed in type"}
_KINDS = {SUBMODULE: "submodule", "120000": "link"}


@dataclass(frozen=True)
class ChangedFile:
    status: str
    old: Entry
    new: Entry
    """A side on which the file does not exist has the mode `ABSENT`."""

    @property
    def path(self) -> str:
        return self.new.path

    @property
    def kind(self) -> str:
        return _KINDS.get((self.old if self.status == "deleted" else self.new).mode, "file")

    @property
    def keeps_its_content(self) -> bool:
        return self.old.sha == self.new.sha and self.status != "changed in type"

    @property
    def is_deleted_or_only_renamed(self) -> bool:
        return self.status == "deleted" or (
            self.keeps_its_content and self.old.mode == self.new.mode
        )

    def diff(self, patch: Patch | None = None) -> FileDiff:
        """Build the lines of `patch`. With no patch, the diff has only its heading."""
        kind = "binary" if isinstance(patch, Binary) else self.kind
        hunks = patch.hunks() if patch else []
        old, new = self.old, self.new
        return FileDiff(new.path, old.path, self.status, kind, old.mode, new.mode, hunks)


def changed_files(base: Commit, head: Commit) -> list[ChangedFile]:
    # git's raw format quotes no path.
    raw = head.git("diff-tree", "-r", "--find-renames", "--raw", "-z", base.sha, head.sha)
    fields, found = iter(os.fsdecode(raw).split("\0")[:-1]), []
    for summary in fields:
        old_mode, mode, old_sha, sha, letter = summary.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if letter[0] == "R" else old_path
        old, new = Entry(old_mode, old_sha, 0, old_path), Entry(mode, sha, 0, path)
        found.append(ChangedFile(_STATUSES.get(letter[0], "modified"), old, new))
    sizes = _sizes(head, [side for file in found for side in blobs_of(file)])

    def sized(side: Entry) -> Entry:
        return side._replace(size=sizes.get(side.sha, 0))

    return [ChangedFile(file.status, sized(file.old), sized(file.new)) for file in found]


def blobs_of(file: ChangedFile) -> list[Entry]:
    """The sides whose content we need from git, to say what changed."""
    sides = () if file.keeps_its_content else (file.old, file.new)
    return [side for side in sides if side.mode not in (ABSENT, SUBMODULE)]


def _sizes(commit: Commit, blobs: list[Entry]) -> dict[str, int]:
    if not blobs:
        return {}
    wanted = "".join(f"{blob.sha}\n" for blob in blobs).encode()
    rows = commit.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=wanted)
    sizes = dict(row.split() for row in rows.decode().splitlines())
    if missing := [blob.path for blob in blobs if not sizes[blob.sha].isdigit()]:
        raise GitFailed(f"the content of {missing[0]!r} is missing from the clone.")
    return {sha: int(size) for sha, size in sizes.items()}
