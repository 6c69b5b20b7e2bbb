"""The place in a file where a suggestion would go, and what a click would do to that file."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from agents.pr_reviewer.syntax import BROKEN, TooCostly, faults

CLOSER = re.compile(r"\s*([)\]}]|</|(end\w{0,8}|fi|done|esac)\b[\s;,)]*$)")
_PROSE = (".md", ".mdx", ".markdown", ".qmd", ".rmd", ".rst", ".adoc", ".txt")
_STRING_OR_COMMENT = re.compile(
    r"""\\.|"(?:\\.|[^"\\]){0,500}+"|'(?:\\.|[^'\\]){0,500}+'|(?:^|\s)(?://|#\s|--\s|/\*).*"""
)


@dataclass(frozen=True)
class Site:
    """A file's lines, with no line ends, split around the `old` ones that a click replaces."""

    path: PurePosixPath
    above: list[str]
    old: list[str]
    below: list[str]

    @classmethod
    def of(cls, path: str, content: bytes, lines: range) -> "Site | None":
        """None if the file does not have these lines."""
        text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        rows = text.removesuffix("\n").split("\n")
        if not content or not 1 <= lines.start < lines.stop <= len(rows) + 1:
            return None
        start, stop = lines.start - 1, lines.stop - 1
        return cls(PurePosixPath(path.lower()), rows[:start], rows[start:stop], rows[stop:])

    @property
    def is_makefile(self) -> bool:
        return "makefile" in self.path.name or self.path.suffix == ".mk"

    @property
    def is_prose(self) -> bool:
        if self.path.suffix:
            return self.path.suffix in _PROSE
        return self.path.name in ("readme", "changelog", "changes", "news", "license", "notice")

    @property
    def nearby(self) -> list[str]:
        """The lines around the replaced ones that are not blank."""
        return filled(self.above[-50:] + self.below[:50])

    def parses(self, rows: list[str]) -> bool | None:
        """Whether the file parses as well with these rows as before. None if we cannot tell."""
        try:
            if self._faults in (None, BROKEN):
                return None
            return (faults(self.path, self._with(rows)) or 0) <= (self._faults or 0)
        except TooCostly:
            return False

    def survives(self, rows: list[str]) -> bool:
        """Ask the file's parser. With none, brackets that were balanced must stay so."""
        if (verdict := self.parses(rows)) is not None:
            return verdict
        was, now = brackets(self.old), brackets(rows)
        if self.is_prose or was == now:
            return True
        if self.path.suffix in (".sh", ".bash", ".zsh"):
            now["()"] = was["()"]  # each branch of a `case` ends in a lone bracket
        whole = brackets(self.above + self.old + self.below)
        # If the file is not balanced, the suggestion may be what mends it.
        return all(abs(whole[pair] + now[pair] - was[pair]) <= abs(whole[pair]) for pair in whole)

    @cached_property
    def _faults(self) -> int | None:
        return faults(self.path, self._with(self.old))

    def _with(self, rows: list[str]) -> str:
        return "\n".join([*self.above, *rows, *self.below, ""])


def brackets(rows: list[str]) -> dict[str, int]:
    """For each kind of bracket, how many more open than close, outside strings and comments."""
    code = "".join(_STRING_OR_COMMENT.sub("", row) for row in rows)
    return {pair: code.count(pair[0]) - code.count(pair[1]) for pair in ("()", "[]", "{}")}


def indent_of(row: str) -> str:
    return row[: len(row) - len(row.lstrip(" \t"))]


def filled(rows: list[str]) -> list[str]:
    return [row for row in rows if row.strip()]
