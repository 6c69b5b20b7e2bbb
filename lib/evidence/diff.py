"""The difference between two commits, file by file, from git."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from lib.git.commit import Commit

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed", "T": "changed in type"}
_KINDS = {"160000": "submodule", "120000": "link"}


class DiffLine(NamedTuple):
    sign: str
    old: int
    new: int
    text: str
    crlf: bool

    def number(self, in_old_file: bool) -> int:
        return self.old if in_old_file else self.new


@dataclass
class Hunk:
    header: str
    lines: list[DiffLine] = field(default_factory=list)


@dataclass
class FileDiff:
    path: str
    old_path: str
    status: str
    kind: str
    """`file`, `binary`, `link` or `submodule`."""
    old_mode: str
    mode: str
    hunks: list[Hunk] = field(default_factory=list)

    def lines(self) -> Iterator[DiffLine]:
        return (line for hunk in self.hunks for line in hunk.lines)

    def describe(self) -> str:
        notes = [
            self.status + (f" from {_name(self.old_path)}" if self.status == "renamed" else "")
        ]
        if self.kind != "file":
            notes.append(self.kind)
        if self.old_mode != self.mode and self.status in ("modified", "renamed"):
            notes.append(f"mode {self.old_mode} to {self.mode}")
        # Our patch shows no carriage returns, but one can break a shell script, so we mention them.
        was, now = ({line.crlf for line in self.lines() if line.sign != s} for s in "+-")
        if True in now and True not in was:
            notes.append("brings in CRLF line ends")
        elif True in was and now == {False}:
            notes.append("CRLF line ends become LF")
        return f"{_name(self.path)} ({', '.join(notes)})"

    def patch(self) -> str:
        rows = [f"=== {self.describe()}"]
        for hunk in self.hunks:
            rows += [hunk.header, *(line.sign + line.text for line in hunk.lines)]
        return "\n".join(rows) + "\n"


def file_diffs(base: Commit, head: Commit) -> Iterator[FileDiff]:
    """Yield the diff of each changed file. Only one file's diff is in memory at a time."""
    command = ["diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"]
    # We take paths from git's raw format, which quotes nothing. The patches come in the same order.
    raw = head.git(*command, "--raw", "-z", base.sha, head.sha).split(b"\0")[:-1]
    with TemporaryFile() as out:
        head.git(*command, "--patch", base.sha, head.sha, out=out)
        out.seek(0)
        patches = _patches(out)
        for file in _files(iter(raw)):
            # git prints a change of type as a deletion and then an addition.
            for _ in range(2 if file.status == "changed in type" else 1):
                binary, hunks = next(patches)
                file.hunks += hunks
                if binary:
                    file.kind = "binary"
            yield file


def _name(path: str) -> str:
    """Return the path on one line, so that no file's name can pose as a part of the diff."""
    return path if path.isprintable() else json.dumps(path, ensure_ascii=False)


def _files(fields: Iterator[bytes]) -> Iterator[FileDiff]:
    for summary in fields:
        old_mode, mode, _, _, letter = summary.decode().removeprefix(":").split()
        old_path = os.fsdecode(next(fields))
        path = os.fsdecode(next(fields)) if letter[0] == "R" else old_path
        kind = _KINDS.get(old_mode if letter == "D" else mode, "file")
        yield FileDiff(path, old_path, _STATUSES.get(letter[0], "modified"), kind, old_mode, mode)


def _patches(out: IO[bytes]) -> Iterator[tuple[bool, list[Hunk]]]:
    binary, hunks, old, new = False, list[Hunk](), 0, 0
    out.readline()
    for data in out:
        row = data.decode(errors="replace").removesuffix("\n").removesuffix("\r")
        if row.startswith("diff --git "):
            yield binary, hunks
            binary, hunks = False, []
        elif header := _HUNK.match(row):
            # We drop the heading that git adds after `@@`. It is a line of the file, which git may
            # have cut at any point.
            hunks.append(Hunk(row[: row.index("@@", 2) + 2]))
            old, new = int(header[1]), int(header[2])
        elif hunks and row[0] in " +-":
            hunks[-1].lines.append(DiffLine(row[0], old, new, row[1:], data.endswith(b"\r\n")))
            old, new = old + (row[0] != "+"), new + (row[0] != "-")
        elif row.startswith("Binary files "):
            binary = True
    yield binary, hunks
