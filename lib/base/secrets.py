"""Remove secrets from text: our own by their values, and others by their shapes (patterns)."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from lib.base.text import printable, without_colour

REDACTED = "[redacted]"
_SHORTEST_SECRET = 6  # a shorter value would match ordinary words
_Values = dict[tuple[str, int], set[str]]
"""Secrets by their first characters and their length. A fleet mints thousands of tokens that are
alike in both, and one search for those characters finds them all."""
_SHARED_START = len("ghs_")
_MOST_SOUGHT_SINGLY = 4
_LONG_TEXT = 10_000
# For a shorter prefix, `in` is no faster than the regular expression itself.
_SHORTEST_PREFIX_TO_FIND = 6
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\^\[\[")
_BETWEEN_MARKUP = re.compile(r"[^\n`\\]+")

# These four are matched against the text of a regular expression.
# Characters that stand for themselves, plain or escaped, and that no quantifier makes optional.
_LITERAL_START = re.compile(r"(?:\^|\\b)?((?:(?:[^\\.^$*+?{\[|(]|\\[^A-Za-z0-9])(?![*?{]))*)")
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?+\]?+(?:\\.|[^\]\\])*+\]", re.DOTALL)
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_MAY_HOLD_A_COMMENT = re.compile(r"\(\?(?:#|[a-zA-Z]*x)")


class Secrets:
    """Knows the secret values and the patterns of credentials, and replaces both in text."""

    def __init__(self, shapes: Iterable[re.Pattern[str]], values: Iterable[str] = ()) -> None:
        self._shapes = tuple(shapes)
        self._values: _Values = {}
        self.add(*values)

    def add(self, *values: str) -> None:
        """Hide these values from now on.

        Each line of a value is also hidden where it stands alone.
        """
        lines = (line.strip() for value in values for line in value.splitlines())
        for line in lines:
            if len(line) >= _SHORTEST_SECRET:
                self._values.setdefault((line[:_SHARED_START], len(line)), set()).add(line)

    def with_shapes(self, shapes: Iterable[re.Pattern[str]]) -> "Secrets":
        """Return a Secrets with other shapes. It shares our values, even those added later."""
        other = Secrets(shapes)
        other._values = self._values
        return other

    def copy(self) -> "Secrets":
        """Return a copy. Values that are added to the copy are not added to the original."""
        groups = tuple(self._values.values())  # another thread may add to them
        return Secrets(self._shapes, set().union(*groups))

    def scrub(self, text: str) -> str:
        """Replace each secret with [redacted].

        Every line keeps its number, and text with no secret keeps its characters.
        """
        if _INVISIBLE.search(text):
            # A colour code in the middle of a secret hides it from our patterns, but not from a
            # reader.
            plain = printable(without_colour(text))
            if self.first_in(plain) is not None:
                text = plain
        return _UNSTORABLE.sub("\ufffd", self.redact(text))

    def redact(self, text: str) -> str:
        """Do what `scrub` does, for text that has no colour codes or control characters."""
        parts, done = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= done:
                parts += [text[done:start], re.sub(r"[^\n]+", REDACTED, text[start:end])]
            elif end > done:
                parts.append("\n" * text.count("\n", done, end))
            done = max(done, end)
        return "".join(parts) + text[done:]

    def scrub_markdown(self, text: str) -> str:
        """Scrub a whole post, whose values were each scrubbed already.

        We scrub the pieces between backticks, backslashes and line ends, so that no match can
        remove the end of a code fence.
        """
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
        """Return the index at which the first secret starts, or None if the text has no secret."""
        return min((start for start, _ in self._spans(text)), default=None)

    def value_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each of our own secrets in the text."""
        for (beginning, length), group in tuple(self._values.items()):
            for wanted in tuple(group) if len(group) <= _MOST_SOUGHT_SINGLY else (beginning,):
                start = text.find(wanted)
                while start >= 0:
                    if text[start : start + length] in group:
                        yield start, start + length
                    start = text.find(wanted, start + (length if wanted in group else 1))

    def shape_matches(self, text: str) -> Iterator[re.Match[str]]:
        """Yield the matches of one shape after another."""
        for shape in self._shapes:
            if len(text) > _LONG_TEXT and not _may_match(shape, text):
                continue
            for match in shape.finditer(text):
                if text[slice(*secret_span(match))] not in ("", REDACTED):
                    yield match

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from self.value_spans(text)
        yield from map(secret_span, self.shape_matches(text))


def secret_span(match: re.Match[str]) -> tuple[int, int]:
    """Return the span of the group named `secret`, or of the whole match if there is none."""
    return match.span("secret" if "secret" in match.re.groupindex else 0)


def _may_match(shape: re.Pattern[str], text: str) -> bool:
    """Return False only if `shape` cannot match. This is several times faster than a search."""
    prefix = _literal_prefix(shape)
    return all(character in text for character in prefix) and (
        len(prefix) < _SHORTEST_PREFIX_TO_FIND or prefix in text
    )


@cache
def _literal_prefix(shape: re.Pattern[str]) -> str:
    """Return text that every match starts with, such as `npm_`. In any doubt, return ""."""
    pattern = shape.pattern
    if shape.flags & (re.IGNORECASE | re.VERBOSE) or _MAY_HOLD_A_COMMENT.search(pattern):
        return ""
    start = _LITERAL_START.match(pattern)
    if not start or _has_top_level_alternatives(pattern):
        return ""
    return re.sub(r"(?s)\\(.)", r"\1", start[1])


def _has_top_level_alternatives(pattern: str) -> bool:
    """Return True for `ab|cd`, and False for `a(b|c)d`, `a[|]` and `a\\|b`."""
    outside_groups = _ESCAPE_OR_CLASS.sub("", pattern)
    while _INNERMOST_GROUP.search(outside_groups):
        outside_groups = _INNERMOST_GROUP.sub("", outside_groups)
    return "|" in outside_groups
