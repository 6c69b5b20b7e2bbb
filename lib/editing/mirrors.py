"""Documents that come in pairs, such as a text and its translation."""

import re
from collections.abc import Collection, Iterable, Iterator

from lib.base.errors import NeedsPerson
from lib.config.rules import Rules

_BETWEEN = re.compile(r"\s*(?:<?[-=]+>|[,=:|\t↔→])\s*")
_WORD = re.compile(r'"[^"]+"|\S+')


class Mirrors:
    def __init__(self, rules: Rules) -> None:
        self._pairs: list[tuple[re.Pattern[str], str]] = []
        for where, line in rules.lines("mirrors.txt"):
            names = _names(line)
            if len(names) != 2 or {name.count("*") for name in names} not in ({0}, {1}):
                raise NeedsPerson(
                    f"{where} is not a pair. Write two paths, or two patterns with one * each, "
                    "like docs/*.md docs/pt/*.md."
                )
            for one, other in (names, names[::-1]):
                self._pairs.append((re.compile(re.escape(one).replace(r"\*", "(.+)")), other))

    def of(self, path: str, files: Collection[str]) -> Iterator[str]:
        """Yield the mirrors of `path`. A pair counts only if both its files are in `files`."""
        for pattern, other in self._pairs:
            if found := pattern.fullmatch(path):
                mirror = other.replace("*", "".join(found.groups()))
                if mirror != path and mirror in files and path in files:
                    yield mirror

    def left_behind(self, changed: Iterable[str], files: Collection[str]) -> dict[str, str]:
        """Map each mirror that did not change to its document, which did."""
        paths = set(changed)
        return {m: path for path in sorted(paths) for m in self.of(path, files) if m not in paths}


def _names(line: str) -> list[str]:
    line = re.sub(r"\s+#.*", "", line).replace("\\", "/")
    line = re.sub(r"\*\*(/\*)?", "*", line)  # one star already crosses folders
    names = _BETWEEN.split(line) if _BETWEEN.search(line) else _WORD.findall(line)
    return [re.sub(r"^\.?/", "", name.strip("\"'`")) for name in names if name]
