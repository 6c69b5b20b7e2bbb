"""Cut what is unread of a change into parts, each of which fits one call to the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from agents.pr_reviewer.reading import Reading
from lib.evidence.diff import DiffLine, FileDiff

_NUMBER_WIDTH = 10
"""The most bytes that a row's number and a gap's mark add to it."""


@dataclass
class Part:
    files: list[FileDiff] = field(default_factory=list)
    lines: dict[str, list[int]] = field(default_factory=dict)
    """For each of the files, the indexes of the lines of its diff that this part holds."""
    has_changed_lines: bool = False

    def text(self) -> str:
        return "\n".join(numbered(file, self.lines[file.path]) for file in self.files)


def next_part(files: Sequence[FileDiff], reading: Reading, budget: int, room: int) -> Part:
    """Take unread lines in the order of `files`, until the part is full.

    `budget` limits the bytes of the plain diff, and `room` those of the text that is sent. A line
    that is longer than any part stays unread.
    """

    def share(text: str) -> float:
        size = len(text.encode(errors="replace")) + 2
        return max(size / budget, (size + _NUMBER_WIDTH) / max(1, room))

    part, left = Part(), 1.0
    for file in (file for file in files if file.path not in reading.whole):
        lines, heading = list(file.lines()), share(f"=== {file.describe()}")
        shares = {index: share(lines[index].text) for index in reading.unread_lines(file)}
        shares = {index: each for index, each in shares.items() if heading + each <= 1}
        if file.hunks and all(lines[index].sign == " " for index in shares):
            continue
        needed = heading + sum(shares.values())
        if left < needed <= 1 and left < 0.5 and part.has_changed_lines:
            break  # the next part can hold this file in one piece
        if not file.hunks and left - heading < 0.5 and not part.has_changed_lines:
            continue  # a thousand renames must leave room for the lines that did change
        left, taken = left - heading, []
        for index, each in shares.items():
            if (left := left - each) < 0:
                break
            taken.append(index)
        if taken or left >= 0:
            part.files.append(file)
            part.lines[file.path] = taken
            part.has_changed_lines |= any(lines[index].sign != " " for index in taken)
        if left < 0:
            break
    return part


def numbered(file: FileDiff, indexes: Iterable[int] | None = None) -> str:
    """A file's diff with the number of each line. `@@` stands where lines are left out."""
    wanted = None if indexes is None else set(indexes)
    rows, index = [f"=== {file.describe()}"], 0
    for hunk in file.hunks:
        follows = False
        for line in hunk.lines:
            if is_wanted := wanted is None or index in wanted:
                rows += [_row(line)] if follows else ["@@", _row(line)]
            follows, index = is_wanted, index + 1
    return "\n".join(rows) + "\n"


def _row(line: DiffLine) -> str:
    return f"{line.number(line.sign == '-'):>5} {line.sign}{line.text}"
