"""Find a quote in a text, ignoring white space."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

SHORTEST = 8
MOST_LINES = 20
_LONGEST_SHOWN = 600


class Rejected(Exception):
    """A quote is not valid evidence. We wrote the message, so it is safe to show to the model."""


@dataclass(frozen=True)
class Citation:
    """A quote that we have found in a file of the dossier, and where a reader can see it."""

    file: str
    line: int
    quote: str
    """The text as it stands in the file, and never the model's version of it."""
    label: str
    url: str


def squeeze(text: str) -> str:
    """Remove the characters that do not count when we compare a quote with a file."""
    # Claude Code shows the model no BOM, and a space in place of NUL.
    return "".join(text.split()).replace("\ufeff", "").replace("\x00", "")


def too_short(quote: str) -> bool:
    return len(squeeze(quote)) < SHORTEST or not any(map(str.isalnum, quote))


def occurrences(lines: Sequence[str], quote: str) -> Iterator[range]:
    """Yield the range of lines that each occurrence of the quote covers."""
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
    """Return the text to show for a quote: its whole lines, with nothing added.

    If the lines are very long, return only the part around the quote.
    """
    text = "\n".join(line.removesuffix("\r") for line in lines).removeprefix("\ufeff")
    if len(text) <= max(_LONGEST_SHOWN, len(quote) * 2):
        return text
    needle = squeeze(quote)
    places = [index for index, character in enumerate(text) if squeeze(character)]
    start = squeeze(text).find(needle)
    if start < 0:  # a secret in the quote was replaced with [redacted]
        return text[:_LONGEST_SHOWN]
    return text[max(0, places[start] - 80) : places[start + len(needle) - 1] + 81]
