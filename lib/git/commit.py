"""Read a commit that we have already fetched into our git directory."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from lib.git.command import Git, GitFailed


class Entry(NamedTuple):  # a dataclass is slow to build 50,000 times
    """One file of a commit, as `git ls-tree` lists it."""

    mode: str
    sha: str
    size: int
    path: str


@dataclass(frozen=True)
class Commit:
    git: Git
    sha: str

    def files(self, *paths: str) -> list[Entry]:
        """List the files at or under `paths`, or all files if no path is given.

        Submodules are left out. So is a file that a sparse, partial clone never fetched, for which
        git gives no size.
        """
        entries = []
        for row in self._rows("ls-tree", "-r", "-l", "-z", self.sha, "--", *paths):
            head, _, path = row.partition("\t")
            mode, kind, sha, size = head.split()
            if kind == "blob" and size.isdigit():
                entries.append(Entry(mode, sha, int(size), path))
        return entries

    def modes(self) -> dict[str, str]:
        """Return git's mode, such as 100644, for every path, including submodules."""
        rows = (row.split("\t", 1) for row in self._rows("ls-tree", "-r", "-z", self.sha))
        return {path: head[:6] for head, path in rows}

    def changed_since(self, base: "Commit") -> list[str]:
        return self._rows("diff-tree", "-r", "-z", "--name-only", base.sha, self.sha)

    def conflicts_with(self, other: "Commit") -> list[str]:
        """List the files that would conflict in a merge. Before version 2.38, git names none."""
        return self._merge(self.sha, other.sha)[1:]

    def rebased(self, old_base: "Commit", new_base: "Commit") -> "Commit":
        """The tree that this commit would have on another base, with markers where they conflict.

        Before version 2.38 git cannot work that out, and the result is this commit.
        """
        if old_base == new_base:
            return self

        def copy(commit: Commit, *parent: str) -> str:
            nobody = {"user.name": "nobody", "user.email": "nobody@invalid"}
            made = self.git("commit-tree", *parent, f"{commit.sha}^{{tree}}", config=nobody)
            return made.decode().strip()

        # The copies have `old_base` as their merge base, whatever the real history is.
        root = copy(old_base)
        merged = self._merge(copy(self, "-p", root), copy(new_base, "-p", root))
        return Commit(self.git, merged[0]) if merged else self

    def read(self, path: str) -> bytes | None:
        found = [entry for entry in self.files(path) if entry.path == path]
        return self.git("cat-file", "blob", found[0].sha) if found else None

    def contents(self, entries: Sequence[Entry]) -> list[bytes]:
        """Read many files with one git command."""
        if not entries:
            return []
        wanted = "".join(f"{entry.sha}\n" for entry in entries).encode()
        output, contents = BytesIO(self.git("cat-file", "--batch", stdin=wanted)), []
        for entry in entries:
            output.readline()  # git prints a header before each file, and a newline after it
            contents.append(output.read(entry.size + 1)[:-1])
        return contents

    def export(self, entries: Iterable[Entry], target: Path) -> None:
        """Write these files under `target`, byte for byte.

        A symbolic link becomes a plain file that holds its target's name, so it leads nowhere.
        """
        rows = b"".join(
            f"100644 {entry.sha}\t".encode() + os.fsencode(entry.path) + b"\0" for entry in entries
        )
        target.mkdir(parents=True, exist_ok=True)
        self.git("read-tree", "--empty")
        self.git("update-index", "-z", "--index-info", stdin=rows)
        self.git(f"--work-tree={target}", "checkout-index", "--all", "--force")

    def log_since(self, base: "Commit", most: int, *options: str) -> str:
        shape = "--format=%h %an%n%w(0,4,4)%B"
        commits = f"{base.sha}..{self.sha}"
        return self.git.text("log", shape, f"--max-count={most}", *options, commits, "--")

    def _merge(self, one: str, other: str) -> list[str]:
        """The id of the merged tree, and then the paths that conflict."""
        command = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
        with TemporaryFile() as out:
            with suppress(GitFailed):  # git exits with an error when there are conflicts
                self.git(*command, one, other, out=out)
            out.seek(0)
            return [os.fsdecode(name) for name in out.read().split(b"\0") if name]

    def _rows(self, *args: str) -> list[str]:
        return os.fsdecode(self.git(*args)).split("\0")[:-1]
