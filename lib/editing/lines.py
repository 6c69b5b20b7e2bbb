"""Find the lines that the model meant to change, and ignore what its tools changed by the way.

The model is shown no CR, no BOM and no invalid byte, so a file that it rewrites has lost them.
"""

import codecs
import io
from difflib import SequenceMatcher
from itertools import accumulate, takewhile

from lib.git.writing import Splice

_MOST_PAIRS = 1_000_000


def splices(old: bytes, new: bytes) -> list[Splice]:
    """Return the splices that turn `old` into `new`, keeping the old line ends and BOM.

    Raise UnicodeDecodeError if a new line is not UTF-8, or replaces a line whose invalid bytes it
    lost.
    """
    mark = len(codecs.BOM_UTF8) if old.startswith(codecs.BOM_UTF8) else 0
    before = io.BytesIO(old[mark:]).readlines()
    after = io.BytesIO(new.removeprefix(codecs.BOM_UTF8) if old else new).readlines()
    starts = [*accumulate(map(len, before), initial=mark)]
    usual = b"\r\n" if 2 * old.count(b"\r\n") > old.count(b"\n") else b"\n"
    found = []
    for first, last, start, end in _changes(
        [*map(_as_the_model_sees_it, before)], [*map(_as_the_model_sees_it, after)]
    ):
        lines = after[start:end]
        if old:
            ending = _ending(before[first]) if first < last else b""
            lines = [_without_ending(x) + (ending or usual) if _ending(x) else x for x in lines]
        if lines and last < len(before) and not _ending(lines[-1]):
            lines.append(usual)
        if lines and first == len(before) > 0 and not _ending(before[-1]):
            lines.insert(0, usual)
        text = b"".join(lines).decode()
        if "\ufffd" in text:
            old[starts[first] : starts[last]].decode()
        found.append(Splice(starts[first], starts[last], text))
    return found


def exact_splices(old: bytes, new: bytes) -> list[Splice]:
    """Return the splices that turn `old` into `new`, byte for byte."""
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    starts = [*accumulate(map(len, before), initial=0)]
    one, other = ([line.decode("latin-1") for line in lines] for lines in (before, after))
    return [
        Splice(starts[first], starts[last], b"".join(after[start:end]).decode())
        for first, last, start, end in _changes(one, other)
    ]


def _changes(old: list[str], new: list[str], rough: bool = True) -> list[tuple[int, int, int, int]]:
    """Return the ranges of old and new lines that differ.

    A rough first pass is quick because it ignores frequent lines. A second pass matches those
    inside the ranges that the first found.
    """
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = SequenceMatcher(None, old, new, rough or len(old) * len(new) > _MOST_PAIRS)
    found = []
    for kind, a, b, c, d in matcher.get_opcodes():
        if kind != "equal":
            gaps = _changes(old[a:b], new[c:d], False) if rough else [(0, b - a, 0, d - c)]
            i, j = head + a, head + c
            found += [(i + w, i + x, j + y, j + z) for w, x, y, z in gaps]
    return found


def _common_start(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, (a == b for a, b in zip(one, other, strict=False))))


def _ending(line: bytes) -> bytes:
    return b"\r\n" if line.endswith(b"\r\n") else b"\n" if line.endswith(b"\n") else b""


def _without_ending(line: bytes) -> bytes:
    return line.removesuffix(_ending(line))


def _as_the_model_sees_it(line: bytes) -> str:
    return _without_ending(line).decode(errors="replace")
