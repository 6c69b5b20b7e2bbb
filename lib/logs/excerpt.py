"""The lines of a cleaned log that explain its failure."""

import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from lib.rules import Rules

DEFAULT_BYTES = 8192
_FAILURE = re.compile(r"error|fatal|fail", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    is_failure: bool


@dataclass(frozen=True)
class Excerpt:
    lines: list[Line]

    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)


@dataclass(frozen=True)
class Scan:
    _tail: list[tuple[int, str]]

    def excerpt(self, max_bytes: int = DEFAULT_BYTES, green: Path | None = None) -> Excerpt:
        lines = []
        for number, text in reversed(self._tail):
            max_bytes -= len(text.encode()) + 1
            if max_bytes < 0:
                break
            lines.append(Line(number, text, bool(_FAILURE.search(text))))
        return Excerpt(lines[::-1])


def scan(cleaned: Path, rules: Rules) -> Scan:
    with cleaned.open(encoding="utf-8", errors="replace", newline="\n") as file:
        return Scan([(n, text.removesuffix("\n")) for n, text in deque(enumerate(file, 1), 2000)])
