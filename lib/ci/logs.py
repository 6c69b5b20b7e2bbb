"""Read a job's log as a person sees it: no colour codes, no timestamps, no secrets."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lib.text.plain import clip, printable, without_colour
from lib.text.secrets import Secrets

_BLOCK = 1 << 20
_LONGEST_LINE = 2000
_LONGEST_KEY = 1 << 14
_GH_COLUMNS = r"[^\t\n]*\t[^\t\n]*\t\ufeff?"  # `gh run view --log` puts the job and step first
_TIMESTAMP = re.compile(
    rf"^\ufeff?(?:(?:{_GH_COLUMNS})?\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z ?)?", re.MULTILINE
)


@dataclass(frozen=True)
class Tail:
    lines: list[str]
    first_line: int


def clean_lines(path: Path, secrets: Secrets) -> Iterator[str]:
    """One line for each line of the file."""
    with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
        while block := file.read(_BLOCK) + file.readline():
            if "PRIVATE KEY" in block[-_LONGEST_KEY:]:
                block += file.read(_LONGEST_KEY) + file.readline()
            text = secrets.redact(printable(without_colour(_TIMESTAMP.sub("", block))))
            for line in text.removesuffix("\n").split("\n"):
                yield clip(line, _LONGEST_LINE)


def tail(lines: Iterable[str], most: int) -> Tail:
    last = deque(enumerate(lines, 1), maxlen=most)
    return Tail([line for _, line in last], last[0][0] if last else 1)
