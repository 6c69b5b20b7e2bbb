"""Remove credential shapes and the values of our own secrets from text."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from lib.base.text import printable, without_colour

REDACTED = "[redacted]"
_SHORTEST_SECRET = 6  # a shorter value would match ordinary words
_LONG_TEXT = 10_000
_SHORTEST_SKIP = 6  # `in` is no faster than a regular expression at finding a shorter text
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\^\[\[")
_BETWEEN_MARKUP = re.compile(r"[^\n`\\]+")


class Secrets:
    def __init__(self, shapes: Iterable[re.Pattern[str]], values: set[str] | None = None) -> None:
        self._shapes = tuple(shapes)
        self._values = set() if values is None else values

    def add(self, *values: str) -> None:
        """Hide these from now on. Each line of a value is hidden by itself."""
        lines = (line.strip() for value in values for line in value.splitlines())
        self._values.update(line for line in lines if len(line) >= _SHORTEST_SECRET)

    def with_shapes(self, shapes: Iterable[re.Pattern[str]]) -> "Secrets":
        """Other shapes and the same values, those added later too."""
        return Secrets(shapes, self._values)

    def copy(self) -> "Secrets":
        """Values added to it stay its own."""
        return Secrets(self._shapes, set(self._values))

    def scrub(self, text: str) -> str:
        """Every line keeps its number, and text with no secret keeps its characters."""
        if _INVISIBLE.search(text):
            # A colour code in the middle of a secret hides it from us, but from no reader.
            plain = printable(without_colour(text))
            if self.first_in(plain) is not None:
                text = plain
        return _UNSTORABLE.sub("\ufffd", self.redact(text))

    def redact(self, text: str) -> str:
        """`scrub`, for text already known to be plain."""
        parts, done = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= done:
                parts += [text[done:start], re.sub(r"[^\n]+", REDACTED, text[start:end])]
            elif end > done:
                parts.append("\n" * text.count("\n", done, end))
            done = max(done, end)
        return "".join(parts) + text[done:]

    def scrub_markdown(self, text: str) -> str:
        """For a post whose values were each scrubbed. No match can take a fence's end with it."""
        if self.scrub(text) == text:
            return text
        return _BETWEEN_MARKUP.sub(lambda piece: self.scrub(piece[0]), text)

    def scrub_data(self, value: Any) -> Any:
        """Scrub each string of JSON-like data."""
        if isinstance(value, str):
            return self.scrub(value)
        if isinstance(value, dict):
            return {key: self.scrub_data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.scrub_data(item) for item in value]
        return value

    def first_in(self, text: str) -> int | None:
        """Where the first secret starts."""
        return min((start for start, _ in self._spans(text)), default=None)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for value in tuple(self._values):
            start = text.find(value)
            while start >= 0:
                yield start, start + len(value)
                start = text.find(value, start + len(value))
        for shape in self._shapes:
            if len(text) > _LONG_TEXT and not _may_match(shape, text):
                continue
            group = "secret" if "secret" in shape.groupindex else 0
            for match in shape.finditer(text):
                if match[group] and match[group] != REDACTED:
                    yield match.span(group)


def _may_match(shape: re.Pattern[str], text: str) -> bool:
    """Several times cheaper than a search."""
    literal = _longest_literal(shape)
    return all(character in text for character in literal) and (
        len(literal) < _SHORTEST_SKIP or literal in text
    )


@cache
def _longest_literal(shape: re.Pattern[str]) -> str:
    """Text that is part of every match. It may be empty."""
    if shape.flags & re.IGNORECASE:
        return ""
    runs = groupby(_parser.parse(shape.pattern, shape.flags), key=lambda item: item[0])
    literals = ("".join(chr(c) for _, c in run) for kind, run in runs if kind is _parser.LITERAL)
    return max(literals, key=len, default="")
