"""The diff that GitHub shows for a pull request, and where a comment can sit in it."""

import re
from dataclasses import dataclass

from sandbox.git import Git, GitError

HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    left: range
    right: range
    text: str

    def holds(self, side: str, line: int) -> bool:
        return line in (self.left if side == "LEFT" else self.right)


class Diff:
    """From the merge base to the head, with renames detected."""

    def __init__(self, git: Git, base: str, head: str) -> None:
        self._git, self._base, self._head = git, base, head
        self.old_paths: dict[str, str] = {}
        fields = iter(self._diff("--name-status", "-z").split("\0")[:-1])
        for status in fields:
            old = next(fields)
            self.old_paths[next(fields) if status.startswith("R") else old] = old

    def hunks(self, path: str) -> list[Hunk]:
        return _parse(self._diff("--", self.old_paths[path], path))

    def totals(self) -> tuple[int, int]:
        """Lines added and lines deleted."""
        stats = self._diff("--numstat")
        counts = re.findall(r"^(\d+)\t(\d+)\t", stats, re.MULTILINE)
        return sum(int(added) for added, _ in counts), sum(int(gone) for _, gone in counts)

    def _diff(self, *args: str) -> str:
        base, head = self._base, self._head
        return self._git.fact("diff", "-M", f"{base}...{head}", *args, about=(base, head))


def follow(git: Git, path: str, line: int, old: str, new: str) -> int | None:
    """Where a line of commit `old` is in commit `new`, or None if it was changed."""
    if old == new:
        return line
    try:
        patch = git.text("diff", "-U0", old, new, "--", path)
    except GitError:  # a force push has left `old` behind, and it has been pruned
        return None
    shift = 0
    for hunk in _parse(patch):
        if line in hunk.left:
            return None
        if hunk.left.start < line:
            shift += len(hunk.right) - len(hunk.left)
    return line + shift


def _parse(patch: str) -> list[Hunk]:
    hunks = []
    for text in re.split(r"\n(?=@@ -)", patch):
        if header := HEADER.match(text):
            old, old_count, new, new_count = (int(number) for number in header.groups("1"))
            hunks.append(Hunk(range(old, old + old_count), range(new, new + new_count), text))
    return hunks
