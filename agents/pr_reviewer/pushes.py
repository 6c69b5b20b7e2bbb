"""What pushes have done to a change since the model last read it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from agents.pr_reviewer.reading import Reading, origin
from lib.evidence.change import Change
from lib.evidence.diff import FileDiff, file_diffs
from lib.git.commit import Commit


@dataclass(frozen=True)
class Push:
    edits: dict[str, FileDiff]
    """What the author did to the files that we had read, by their present paths. It leaves out
    what only came in with the base."""
    moves: dict[str, FileDiff]
    """All that happened to those files, by their earlier paths. This says where a line is now."""
    paths: set[str]
    """Every path that the author touched."""

    @classmethod
    def between(cls, fork: Commit, head: Commit, change: Change, known: Collection[str]) -> Self:
        """`fork` and `head` are those of the last review, and `known` the files that it read."""
        left_out = {path for paths in change.unread.values() for path in paths}
        wanted = set(known) - left_out
        moves = {file.old_path: file for file in _diffs(head, change.head, wanted)}
        wanted |= {file.path for file in moves.values()}
        # This is what the head would be if the base had moved and the author had done nothing.
        untouched = head.rebased(fork, change.base)
        edits = moves.values() if untouched == head else _diffs(untouched, change.head, wanted)
        return cls(
            {file.path: file for file in edits}, moves, {*change.head.changed_since(untouched)}
        )

    @property
    def has_lines(self) -> bool:
        return any(file.hunks for file in self.edits.values())

    def lines_near(self, path: str) -> set[int]:
        """The lines of the present file that the author wrote, and the three on either side."""
        return {line.new for line in self.edits[path].lines()} if path in self.edits else set()

    def lines_written(self, path: str) -> set[int]:
        lines = self.edits[path].lines() if path in self.edits else ()
        return {line.new for line in lines if line.sign == "+"}

    def path_now(self, path: str) -> str:
        return self.moves[path].path if path in self.moves else path

    def line_now(self, path: str, number: int) -> int | None:
        """Where a line of the earlier head is now. None if it was changed or deleted."""
        shift = 0
        for line in self.moves[path].lines() if path in self.moves else ():
            if line.old == number and line.sign != "+":
                return line.new if line.sign == " " else None
            if line.old > number:
                break
            shift = (line.new + (line.sign != "-")) - (line.old + (line.sign != "+"))
        return number + shift

    def still_read(self, earlier: Reading, change: Change) -> Reading:
        """What of the present change the model has seen already."""
        origins = {self.path_now(path): was for path, was in earlier.whole.items()}
        lines, partly = {}, {}
        for file in change.read:
            is_untouched = self.paths.isdisjoint({file.path, file.old_path})
            if file.path in origins and is_untouched:
                lines[file.path] = [index for index, _ in enumerate(file.lines())]
            elif origins.get(file.path) == origin(file) and self._shows_all_edits_to(file):
                near = self.lines_near(file.path)
                lines[file.path] = [
                    i for i, line in enumerate(file.lines()) if line.new not in near
                ]
            elif is_untouched and file.path in earlier.partly and file.path not in self.moves:
                partly[file.path] = earlier.partly[file.path]
        return replace(Reading.nothing_of(change), partly=partly).with_lines(lines, change)

    def _shows_all_edits_to(self, file: FileDiff) -> bool:
        edit = self.edits.get(file.path)
        return bool(edit and edit.status in ("modified", "renamed") and edit.kind == "file")


def _diffs(old: Commit, new: Commit, paths: set[str]) -> list[FileDiff]:
    return list(file_diffs(old, new, only=paths.__contains__)) if paths else []
