"""One file's change while it is still bytes, so that we can measure and check it cheaply.

A built line costs about 150 bytes of memory, however short it is. So nothing here but `hunks`
works through the lines of a whole file one by one.
"""

import re
from dataclasses import dataclass
from itertools import islice

from lib.evidence.file_diff import Hunk, parse_hunks

_NOT_ADDED = re.compile(rb"(?:\n[^+][^\n]*+)++")
_NEW_START = re.compile(rb" \+(\d+)")


class Patch:
    """The change of a file whose content stays the same. The subclasses have real changes."""

    size = 0
    """About how many bytes the hunks would take as text."""
    rows = 0
    """About how many lines `hunks` would build."""
    changed = 0
    """How many lines are added or removed."""
    is_pointer = False
    """The file only says where its content is stored."""

    def hunks(self) -> list[Hunk]:
        return []

    def added(self) -> bytes:
        """Every line that is added, one after the other."""
        return b""

    def number_of_added(self, index: int) -> int:
        """The number in the new file of the line that has this index in `added`."""
        return index + 1


@dataclass
class Binary(Patch):
    """A file that git would not show as lines: it has a NUL byte, or is over 5 MB."""

    is_media: bool


class Replaced(Patch):
    """All of the old text goes, and all of the new text comes. Either may be empty."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self._old, self._new = old, new
        self.rows = self.changed = count_lines(old) + count_lines(new)
        self.size = len(old) + len(new) + self.rows

    def hunks(self) -> list[Hunk]:
        hunks = []
        for sign, text in ((b"-", self._old), (b"+", self._new)):
            if lines := count_lines(text):
                span = b"1" if lines == 1 else b"1,%d" % lines
                spans = (span, b"0,0") if sign == b"-" else (b"0,0", span)
                rows = sign + text.removesuffix(b"\n").replace(b"\n", b"\n" + sign)
                hunks += parse_hunks(b"@@ -%b +%b @@\n%b\n" % (*spans, rows))
        return hunks

    def added(self) -> bytes:
        return self._new


class Edited(Patch):
    def __init__(self, text: bytes) -> None:
        """`text` is git's hunks, with the line end before each row and not after it."""
        self._text = text
        self.size, self.rows = len(text), text.count(b"\n")
        self.changed = text.count(b"\n+") + text.count(b"\n-")

    def hunks(self) -> list[Hunk]:
        return parse_hunks(self._text + b"\n")

    def added(self) -> bytes:
        return _NOT_ADDED.sub(b"", self._text).replace(b"\n+", b"\n")[1:] + b"\n"

    def number_of_added(self, index: int) -> int:
        row = next(islice(re.finditer(rb"\n\+", self._text), index, None)).start()
        hunk = self._text.rindex(b"\n@@ ", 0, row)
        start = _NEW_START.search(self._text, hunk)
        assert start
        return int(start[1]) + sum(self._text.count(sign, hunk, row) for sign in (b"\n+", b"\n "))


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + (text[-1:] not in (b"", b"\n"))
