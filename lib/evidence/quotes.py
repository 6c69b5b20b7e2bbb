"""Find a quote in a text, white space aside."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

SHORTEST = 8
MOST_LINES = 20
_LONGEST_SHOWN = 600


class Rejected(Exception):
    """Why a quote proves nothing. The words are ours, so the model can be told them."""


@dataclass(frozen=True)
class Citation:
    file: str
    line: int
    quote: str
    """The file's own text, never the model's."""
    label: str
    url: str


def squeeze(text: str) -> str:
    # Claude Code shows the model no BOM, and a space in place of NUL.
    return "".join(text.split()).replace("\ufeff", "").replace("\x00", "")


def too_short(quote: str) -> bool:
    return len(squeeze(quote)) < SHORTEST or not any(map(str.isalnum, quote))


def occurrences(lines: Sequence[str], quote: str) -> Iterator[range]:
    """The lines that each occurrence covers."""
    needle = squeeze(quote)
    squeezed = [squeeze(line) for line in lines]
    text = "".join(squeezed)
    start = text.find(needle) if needle else -1
    ends = list(accumulate(map(len, squeezed))) if start >= 0 else []
    while start >= 0:
        first, last = bisect_right(ends, start), bisect_right(ends, start + len(needle) - 1)
        if last - first < MOST_LINES:
            yield range(first, last + 1)
        start = text.find(needle, ends[first])


def shown(lines: Sequence[str], quote: str) -> str:
    """Whole lines; of very long ones, the part around the quote. Nothing is added."""
    text = "\n".join(line.removesuffix("\r") for line in lines).removeprefix("\ufeff")
    if len(text) <= max(_LONGEST_SHOWN, len(quote) * 2):
        return text
    needle = squeeze(quote)
    places = [index for index, character in enumerate(text) if squeeze(character)]
    start = squeeze(text).find(needle)
    if start < 0:  # a secret in it was replaced
        return text[:_LONGEST_SHOWN]
    return text[max(0, places[start] - 80) : places[start + len(needle) - 1] + 81]
