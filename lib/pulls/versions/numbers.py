"""Order version numbers. One set of rules serves SemVer, Python's, Ruby's and Go's."""

import re
from functools import lru_cache
from typing import NamedTuple

_VERSION = re.compile(
    r"[vV]?(?:(\d{1,9})!)?(\d{1,18}(?:\.\d{1,18}){0,9})(?!\d)([^+]{0,100})(\+.*)?"
)
_COMMIT = re.compile(r"(?=.*[a-f])[0-9a-f]{7,}")
_FIRST_YEAR = 1990


class Number(NamedTuple):
    """Numbers compare in the order of their releases."""

    epoch: int
    release: tuple[int, ...]
    """Padded with zeros, so that 1.0 is 1.0.0."""
    stage: int
    """-2 for Python's `.dev`, -1 for another pre-release, 0 for a release and 1 for `.post`."""
    rest: tuple[tuple[str, int], ...]

    @property
    def series(self) -> tuple[int, ...]:
        """What compatible versions share: 1 for 1.2.3, 0.2 for 0.2.3 and 0.0.3 for 0.0.3."""
        first = next((place for place, part in enumerate(self.release[:3]) if part), 2)
        return (self.epoch, *self.release[: first + 1])

    @property
    def is_date(self) -> bool:
        return self.release[0] >= _FIRST_YEAR


@lru_cache(1000)
def number(version: str) -> Number | None:
    """None for what has no order, such as a branch or a commit."""
    if not (match := _VERSION.fullmatch(version)) or _COMMIT.fullmatch(version):
        return None
    release = (*map(int, match[2].split(".")), *[0] * 9)[:10]
    suffix = match[3].lower()
    stage = 1 if suffix.startswith(".post") else -2 if suffix.startswith(".dev") else -bool(suffix)
    words = re.findall(r"([a-z]+)|([0-9]+)", suffix)
    return Number(int(match[1] or 0), release, stage, tuple((w, int(n or 0)) for w, n in words))
