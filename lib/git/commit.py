"""Read a commit that we have already fetched into our git directory."""

import os
from collections.abc import Iterable, Sequence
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


class Merge(NamedTuple):
    tree: str
    """It has markers where the two sides conflict."""
    is_clean: bool
    conflicts: list[str]
    """Some conflicts, such as those over a renamed folder, name no file."""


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

    def rebased(self, old_base: "Commit", new_base: "Commit") -> "Commit":
        """The tree that this commit would have on another base, with markers where they conflict.

        Before version 2.38 git cannot work that out, and the result is this commit.
        """
        if old_base == new_base:
            return self
        merge = self.merged_with(new_base, old_base)
        return Commit(self.git, merge.tree) if merge else self

    def merged_with(self, other: "Commit", base: "Commit") -> Merge | None:
        """Merge what this commit and `other` have each changed in `base`. None before git 2.38."""
        # The copies have `base` as their merge base, whatever the real history is.
        root = base.copy()
        return self._merge(self.copy(root).sha, other.copy(root).sha)

    def copy(self, *parents: "Commit") -> "Commit":
        """A commit with the same files and these parents. Its SHA depends on nothing else, so the
        conflict markers that name it are the same in every run."""
        rows = [f"tree {self.tree()}"]
        rows += [f"parent {each.sha}" for each in parents]
        rows += [f"{role} nobody <nobody@invalid> 0 +0000" for role in ("author", "committer")]
        text = "\n".join([*rows, "", ""]).encode()
        made = self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)
        return Commit(self.git, made.decode().strip())

    def parents(self) -> list[str]:
        """All of them, even where a shallow fetch has cut the history."""
        header = self.git.text("cat-file", "commit", self.sha).partition("\n\n")[0]
        return [row.split()[1] for row in header.split("\n") if row.startswith("parent ")]

    def tree(self) -> str:
        return self.git.text("rev-parse", f"{self.sha}^{{tree}}")

    def message(self) -> str:
        return self.git.text("cat-file", "commit", self.sha).partition("\n\n")[2].strip()

    def is_copy_of(self, other: "Commit") -> bool:
        """Whether the two differ at most as a commit of ours does from GitHub's signed copy."""

        def essence(commit: Commit) -> tuple[object, ...]:
            author = self.git.text("log", "-1", "--format=%an", commit.sha, "--")
            return commit.tree(), commit.parents(), commit.message(), author

        return self == other or essence(self) == essence(other)

    def names(self) -> set[str]:
        """Those of its author and its committer, as they gave them."""
        return set(self.git.text("log", "-1", "--format=%an%n%cn", self.sha, "--").splitlines())

    def time(self) -> int:
        return int(self.git.text("log", "-1", "--format=%ct", self.sha, "--"))

    def has_merges_since(self, base: "Commit") -> bool:
        commits = f"{base.sha}..{self.sha}"
        return bool(self.git.text("rev-list", "-1", "--first-parent", "--merges", commits, "--"))

    def revert_of(self, sha: str) -> str:
        """The latest commit up to this one whose message says that it reverts `sha`, if any."""
        grep = f"--grep=This reverts commit {sha}"
        return self.git.text("rev-list", "-1", grep, f"{sha}..{self.sha}", "--")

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

    def described(self, shas: Sequence[str]) -> str:
        """The author, the date and the message of each of these commits."""
        shape = "--format=%h %an %cs%n%w(0,4,4)%B"
        return self.git.text("log", "--no-walk=unsorted", shape, *shas, "--") if shas else ""

    def _merge(self, one: str, other: str) -> Merge | None:
        """None if this git does not know the command."""
        command = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
        failure = None
        with TemporaryFile() as out:
            try:
                self.git(*command, one, other, out=out)
            except GitFailed as error:  # git exits with an error when there are conflicts
                failure = error
            out.seek(0)
            names = [os.fsdecode(name) for name in out.read().split(b"\0") if name]
        if failure and not names:
            if "usage: git merge-tree" in failure.said:
                return None
            raise failure
        return Merge(names[0], not failure, names[1:])

    def _rows(self, *args: str) -> list[str]:
        return os.fsdecode(self.git(*args)).split("\0")[:-1]
