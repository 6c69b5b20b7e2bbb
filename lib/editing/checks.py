"""What a change may not do. Paths are checked first, then the diff of the commit itself."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from lib.base.text import count
from lib.config.rules import Rules
from lib.editing.copy import Refusal
from lib.editing.mirrors import Mirrors
from lib.evidence.diff import FileDiff
from lib.git.commit import Commit
from lib.git.writing import FileEdit

PROTECTED = "it is a protected path"
_STATE_VERSION = re.compile(r'system\.stateVersion"?\s*=(?!=)')
_IN_NIX = re.compile(r'\bstateVersion"?\s*(=(?!=)|$)|\binherit\b[^;]*\bstateVersion\b')
_WARNING = re.compile("⚠")


@dataclass(frozen=True)
class Limits:
    files: int
    lines: int
    strict: bool = False
    """True for the loop, which refuses more kinds of change than the other agents."""
    only: Collection[str] | None = None

    @property
    def lists(self) -> list[str]:
        """The rule files that name protected paths."""
        return ["protected.txt", "loop-protected.txt"] if self.strict else ["protected.txt"]


def check_paths(
    edits: Sequence[FileEdit], limits: Limits, rules: Rules, not_counted: Collection[str] = ()
) -> Iterator[Refusal]:
    """`not_counted` names renewed lock files, for which only `protected.txt` holds."""
    protected = [rules.paths(name) for name in limits.lists]
    counted = [edit for edit in edits if edit.path not in not_counted]
    yield from _too_many(len(counted), limits.files, "file")
    for edit in edits:
        if edit.path in not_counted:
            if rules.paths("protected.txt")(edit.path):
                yield Refusal(PROTECTED, edit.path)
        elif any(matches(edit.path) for matches in protected):
            yield Refusal(PROTECTED, edit.path)
        elif limits.only is not None and (edit.path not in limits.only or not edit.mode):
            yield Refusal("only the text of the mirrors may change", edit.path)
        elif limits.strict and not edit.mode:
            yield Refusal("the loop deletes no file", edit.path)


def check_diff(
    files: Sequence[FileDiff],
    head: Commit,
    limits: Limits,
    rules: Rules,
    not_counted: Collection[str] = (),
) -> Iterator[Refusal]:
    """`not_counted` names renewed lock files, which count towards neither limit on the size."""
    yield from check_size(files, limits, not_counted)
    for file in files:
        if _sets_state_version(file):
            yield Refusal("it changes a line that sets `system.stateVersion`", file.path)
    if limits.strict:
        yield from _check_strictly(files, head, rules)


def check_size(
    files: Iterable[FileDiff], limits: Limits, not_counted: Collection[str]
) -> Iterator[Refusal]:
    counted = [file for file in files if file.path not in not_counted]
    yield from _too_many(len(counted), limits.files, "file")
    changed = sum(line.sign != " " for file in counted for line in file.lines())
    yield from _too_many(changed, limits.lines, "line")


def _check_strictly(files: Sequence[FileDiff], head: Commit, rules: Rules) -> Iterator[Refusal]:
    counted = {"test functions": rules.patterns("test-functions.txt", 0), "⚠ signs": [_WARNING]}
    for what, patterns in counted.items():
        gone, new = (
            sum(len(p.findall(text)) for f in files for text in _lines(f, sign) for p in patterns)
            for sign in "-+"
        )
        if new < gone:
            yield Refusal(f"it leaves fewer {what} than there were")
    for file in files:
        if file.status == "modified" and not (head.read(file.path) or b"").strip():
            yield Refusal("the loop deletes no file, nor empties one", file.path)
    for mirror in Mirrors(rules).left_behind((file.path for file in files), head.modes()):
        yield Refusal("its document changes, and this mirror does not", mirror)


def _too_many(number: int, most: int, noun: str) -> Iterator[Refusal]:
    if number > most:
        yield Refusal(
            f"it changes {count(number, noun)}, and the limit is {most:,}", is_for_size=True
        )


def _lines(file: FileDiff, sign: str) -> list[str]:
    return [line.text for line in file.lines() if line.sign == sign]


def _sets_state_version(file: FileDiff) -> bool:
    """Return whether the diff changes `system.stateVersion`.

    In Nix the name may stand inside `system = { }`, and the value runs on to the next `;`.
    """
    nix = file.path.endswith(".nix") or file.old_path.endswith(".nix")
    for hunk in file.hunks:
        unfinished = False
        for line in hunk.lines:
            sets = unfinished or bool((_IN_NIX if nix else _STATE_VERSION).search(line.text))
            if sets and line.sign != " ":
                return True
            unfinished = nix and sets and ";" not in line.text
    return False
