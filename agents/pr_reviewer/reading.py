"""Which lines of a change have reached the model. ✅ rests on this record and nothing else."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Self

from lib.evidence.change import Change
from lib.evidence.diff import FileDiff


@dataclass(frozen=True)
class Reading:
    """A line is given by its index in its file's diff. What is not listed here is unread."""

    fork: str
    head: str
    digest: str
    """It recognises the same change if the two commits are gone after a force push."""
    whole: dict[str, str] = field(default_factory=dict)
    """Maps each file whose changed lines were all read to its `origin`."""
    partly: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    """The start and stop of each run of lines that was read in other files."""

    @classmethod
    def nothing_of(cls, change: Change) -> Self:
        digest = hashlib.sha256(repr(sorted(change.paths.items())).encode())
        for file in change.read:
            lines = [(line.sign, line.text, line.crlf) for line in file.lines()]
            digest.update(repr((file.path, file.mode, lines)).encode())
        return cls(change.base.sha, change.head.sha, digest.hexdigest()[:32])

    @property
    def paths(self) -> set[str]:
        return {*self.whole, *self.partly}

    def unread_lines(self, file: FileDiff) -> list[int]:
        if file.path in self.whole:
            return []
        read = self._read_lines(file)
        return [index for index, _ in enumerate(file.lines()) if index not in read]

    def unread_files(self, change: Change) -> list[str]:
        return [file.path for file in change.read if file.hunks and file.path not in self.whole]

    def with_lines(self, lines: Mapping[str, Iterable[int]], change: Change) -> Self:
        """The reading after the model has also been sent these lines of these files."""
        whole, partly = dict(self.whole), dict(self.partly)
        for file in (file for file in change.read if file.path in lines):
            read = self._read_lines(file).union(lines[file.path])
            if all(line.sign == " " or index in read for index, line in enumerate(file.lines())):
                whole[file.path] = origin(file)
                partly.pop(file.path, None)
            else:
                partly[file.path] = [(run.start, run.stop) for run in runs(sorted(read))]
        return replace(self, whole=whole, partly=partly)

    def without(self, paths: Collection[str]) -> Self:
        """The reading in which these files are unread again."""
        whole = {path: each for path, each in self.whole.items() if path not in paths}
        partly = {path: each for path, each in self.partly.items() if path not in paths}
        return replace(self, whole=whole, partly=partly)

    def _read_lines(self, file: FileDiff) -> set[int]:
        return {index for run in self.partly.get(file.path, ()) for index in range(*run)}


def origin(file: FileDiff) -> str:
    """The file of the base that the diff is against. It is empty for a new file."""
    return "" if file.status == "added" else file.old_path


def runs(numbers: list[int]) -> list[range]:
    """Group sorted numbers into runs with no gap."""
    groups = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return [range(group[0], group[-1] + 1) for group in groups]


def with_unread(change: Change, paths: list[str]) -> Change:
    """The change, with these files among those that were over the budget."""
    over = [*paths, *change.unread.get("over_budget", ())]
    return replace(change, unread={**change.unread, "over_budget": over}) if over else change
