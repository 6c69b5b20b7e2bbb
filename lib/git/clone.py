"""Read the user's own clone, for the commands that work without GitHub."""

import os
from collections.abc import Mapping
from pathlib import Path

from lib.base.errors import NeedsPerson
from lib.git.command import Git, GitFailed, run_git
from lib.git.commit import Commit

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


class Clone:
    """A clone on the user's machine. We only read it."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        """`env` is the user's own environment, because their git settings say which folders are
        safe and which files are ignored.
        """
        self.folder = folder
        self._env = {**env, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}

    def files(self) -> list[str]:
        """List the files that git does not ignore. If the folder is no clone, list every file."""
        try:
            listed = self._run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        except GitFailed as error:
            if "not a git repository (or any" not in error.said:
                raise NeedsPerson(f"{error}. Repair the clone, or name another folder.") from None
            return [str(path.relative_to(self.folder)) for path in self.folder.rglob("*")]
        return [os.fsdecode(path) for path in listed.split(b"\0")[:-1]]

    def has_uncommitted_changes(self) -> bool:
        return bool(self._run("--no-optional-locks", "status", "--porcelain", "-uno"))

    def branch_against(self, base: str | None, scratch: Path) -> tuple[Commit, Commit, Commit]:
        """Return three commits: the tip of `base`, its merge base with HEAD, and HEAD.

        They are read through a git directory that we make in `scratch`.
        """
        head = self._commit("HEAD")
        if not head:
            raise NeedsPerson(f"{self.folder} is not a git clone with a commit. Run this in one.")
        tip = next(filter(None, map(self._commit, [base] if base else _USUAL_BASES)), None)
        if not tip:
            problem = f"{base!r} is not a branch or commit here" if base else "No base was found"
            raise NeedsPerson(f"{problem}. Name the branch to compare with: agent review BASE.")
        fork = self._output_or_none("merge-base", tip, head)
        if not fork:
            raise NeedsPerson(
                "HEAD shares no history with the base. In a shallow clone, run "
                "git fetch --unshallow; otherwise name another base."
            )
        if any(self._path("objects").glob("pack/*.promisor")):
            for end in (head, tip):  # this makes a partial clone fetch the files that we will read
                self._run("diff-tree", "-r", "--shortstat", fork, end)
        env = {"PATH": self._env.get("PATH", os.defpath)}
        git = Git(
            scratch / "git",
            env,
            self._output_or_none("rev-parse", "--show-object-format") or "sha1",
        )
        git.create()
        (git.folder / "objects/info/alternates").write_bytes(bytes(self._path("objects")) + b"\n")
        if (shallow := self._path("shallow")).exists():
            (git.folder / "shallow").write_bytes(shallow.read_bytes())
        return Commit(git, tip), Commit(git, fork), Commit(git, head)

    def _path(self, name: str) -> Path:
        return (
            self.folder / (self._output_or_none("rev-parse", "--git-path", name) or name)
        ).resolve()

    def _commit(self, name: str) -> str | None:
        return self._output_or_none(
            "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
        )

    def _output_or_none(self, *args: str) -> str | None:
        try:
            return os.fsdecode(self._run(*args)).strip()
        except GitFailed as error:
            if "safe.directory" in error.said:
                raise NeedsPerson(str(error)) from None
            return None

    def _run(self, *args: str) -> bytes:
        off = ["-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]
        return run_git(["-C", str(self.folder), *off, *args], self._env)
