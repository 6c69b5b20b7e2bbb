"""Read the parts of a log that are worth ranking: all of a small log, and some of a large one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lib.logs.shapes import folded

_WHOLE_BYTES = 4_000_000
_WHOLE_LINES = 40_000
_MOST_BYTES = 1_000_000
_MOST_LINES = 10_000
_SMALLEST_BLOCK = 1 << 13
_MOST_BLOCKS = 1 << 13
_LONGEST_LINE = 1 << 14
_MOST_SEEN = 5000
_COMMON = b"abcdefghijklmnopqrstuvwxyz "
_TAIL_BLOCKS = 16
_ANNOTATION = b"##[error]"


@dataclass(frozen=True)
class Regions:
    """The lines that were read, each with its number in the whole log."""

    numbers: list[int]
    texts: list[str]
    total_lines: int


@dataclass(frozen=True, slots=True)
class _Block:
    offset: int
    size: int
    first_line: int
    lines: int


def read_regions(path: Path, hints: list[str]) -> Regions:
    blocks: list[_Block] = []
    finder = _HintFinder(hints)
    offset = total = 0
    with path.open("rb") as file:
        for data in read_blocks(file, max(_SMALLEST_BLOCK, path.stat().st_size // _MOST_BLOCKS)):
            finder.look(len(blocks), data)
            lines = data.count(b"\n") + (not data.endswith(b"\n"))
            blocks.append(_Block(offset, len(data), total + 1, lines))
            offset, total = offset + len(data), total + lines
        numbers: list[int] = []
        texts: list[str] = []
        is_small = offset <= _WHOLE_BYTES and total <= _WHOLE_LINES
        for block in blocks if is_small else _choose(blocks, finder.places):
            file.seek(block.offset)
            numbers += range(block.first_line, block.first_line + block.lines)
            texts += file.read(block.size).decode(errors="replace").removesuffix("\n").split("\n")
    return Regions(numbers, texts, total)


def read_blocks(file: BinaryIO, size: int) -> Iterator[bytes]:
    """Read whole lines, about `size` bytes at a time."""
    while data := file.read(size) + file.readline(_LONGEST_LINE):
        yield data


class _HintFinder:
    """Notes the blocks that have a hint word in a line unlike the lines seen lately."""

    def __init__(self, hints: list[str]) -> None:
        words = {folded(hint.encode()) for hint in hints} - {b""}
        # A root is a hint that contains no other. We look for a longer hint only where its root
        # occurs.
        self._roots = {
            word: [longer for longer in words - {word} if word in longer]
            for word in words
            if not any(other in word for other in words - {word})
        }
        # We first look for one rare byte of each hint, its sign. That is many times faster, and
        # rules out most blocks.
        self._signs = {word: min(word, key=lambda byte: byte in _COMMON) for word in words}
        self._seen: set[int] = set()
        self.places: dict[bytes, list[int]] = defaultdict(list)

    def look(self, index: int, data: bytes) -> None:
        text = folded(data)
        roots = self._found(self._roots, text)
        if not roots:
            return
        if len(self._seen) > _MOST_SEEN:
            self._seen.clear()
        lines = text.split(b"\n")
        hashes = set(map(hash, lines))
        if 2 * len(new := hashes - self._seen) < len(lines):
            text = b"\n".join(line for line in lines if hash(line) in new) if new else b""
        self._seen |= new
        for root in self._found(roots, text):
            for word in [root, *self._found(self._roots[root], text)]:
                self.places[word].append(index)

    def _found(self, words: Iterable[bytes], text: bytes) -> list[bytes]:
        return [word for word in words if self._signs[word] in text and word in text]


def _choose(blocks: list[_Block], places: dict[bytes, list[int]]) -> list[_Block]:
    """Choose the blocks to read from a large log.

    We take the end of the log, then the first and last places of each hint, working inwards, each
    with its neighbours.
    """
    cost = [float(len(blocks) - index) for index in range(len(blocks))]
    cost = [back / _TAIL_BLOCKS if back <= _TAIL_BLOCKS else back + _MOST_BLOCKS for back in cost]
    for word, found in places.items():
        before = _TAIL_BLOCKS // 2 if word == _ANNOTATION else 1
        for rank, index in enumerate(found):
            inwards = min(rank, len(found) - 1 - rank)
            for near in range(max(index - before, 0), min(index + 2, len(blocks))):
                cost[near] = min(cost[near], inwards + abs(near - index) / (before + 1))
    chosen, size, lines = [], 0, 0
    for index in sorted(range(len(blocks)), key=cost.__getitem__):
        if size > _MOST_BYTES or lines > _MOST_LINES:
            break
        chosen.append(index)
        size, lines = size + blocks[index].size, lines + blocks[index].lines
    return [blocks[index] for index in sorted(chosen)]
