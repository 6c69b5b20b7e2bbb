"""One file's diff, as hunks of numbered lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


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
    """`file`, `link` or `submodule`; or `binary` or `too long`, which have no hunks."""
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


def parse_hunks(patch: bytes) -> list[Hunk]:
    """Build the lines of one file's patch, which is in git's format."""
    hunks, old, new = list[Hunk](), 0, 0
    for data in BytesIO(patch):
        row = data.decode(errors="replace").removesuffix("\n").removesuffix("\r")
        if header := _HUNK.match(row):
            # We drop the heading that git adds after `@@`. It is a line of the file, which git may
            # have cut at any point.
            hunks.append(Hunk(header[0]))
            old, new = int(header[1]), int(header[2])
        elif hunks and row.startswith((" ", "+", "-")):
            hunks[-1].lines.append(DiffLine(row[0], old, new, row[1:], data.endswith(b"\r\n")))
            old, new = old + (row[0] != "+"), new + (row[0] != "-")
    return hunks


def _name(path: str) -> str:
    """Return the path on one line, so that no file's name can pose as a part of the diff."""
    return path if path.isprintable() else json.dumps(path, ensure_ascii=False)
