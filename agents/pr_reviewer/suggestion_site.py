"""The place in a file where a suggestion would go, and what a click would do to that file."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from agents.pr_reviewer.syntax import BROKEN, TooCostly, faults

CLOSER = re.compile(r"\s*([)\]}]|</|(end\w{0,8}|fi|done|esac)\b[\s;,)]*$)")
_PROSE = (".md", ".mdx", ".markdown", ".qmd", ".rmd", ".rst", ".adoc", ".txt")
_STRING = re.compile(r"""'(?:\\.|[^'\\]){0,500}+'|"(?:\\.|[^"\\]){0,500}+"|`[^`]{0,500}+`""")
_STRING_OR_COMMENT = re.compile(rf"\\.|{_STRING.pattern}|(?:^|\s)(?://|#\s|--\s|/\*).*")
# For each language whose blocks end in a word: what opens a block, and what closes one.
_END = r"(?<![.:\w])end\b(?!:)"
_BLOCK_WORDS = {
    suffix: (re.compile(opens), re.compile(closes))
    for suffixes, opens, closes in (
        (".sh .bash .zsh", r"(?:^|[;&|(])\s*(?:if|case|do)\b", r"(?:^|;)\s*(?:fi|esac|done)\b"),
        (
            ".rb .rake .gemspec",
            r"(?:^|=)\s*(?:class|module|if|unless|while|until|for|case|begin)\b(?!:)(?:.*\bdo$)?"
            r"|\bdef (?![\w.?!]+(?:\(.*\))? =)|\bdo\b(?!:)",
            _END,
        ),
        (".lua", r"\b(?:function|if|do)\b", _END),
        (".ex .exs", r"\b(?:do|fn)\b(?!:)", _END),
    )
    for suffix in suffixes.split()
}
# Outside a string, these show text that was escaped once too often, or code that was left out.
_NO_CODE = re.compile(r"[;{}]\\n|\\n {2}|&(?:lt|gt|amp|quot);|^\s*(?:\.\.\.|…)\s*$")
_DEFINITION = re.compile(r"(?:async def|def|class|type) |@")
_SENTENCE = re.compile(r"\s*[A-Z][a-z]+(?: [\w`',()]+){3,}\.")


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
            if self._faults == BROKEN and (inner := self._definition) != self:
                return None if inner.parses(rows) is not False else False
            if self._faults in (None, BROKEN):
                return None
            return (faults(self.path, self._with(rows)) or 0) <= (self._faults or 0)
        except TooCostly:
            return False

    def survives(self, rows: list[str]) -> bool:
        """Ask the file's parser. With none, the rows must look like code, and brackets and blocks
        that were balanced must stay so."""
        if (verdict := self.parses(rows)) is not None:
            return verdict
        if self.is_prose:
            return True
        if self._is_no_code(rows):
            return False
        was, now = self._left_open(self.old), self._left_open(rows)
        if was == now:
            return True
        if self.path.suffix in (".sh", ".bash", ".zsh"):
            now["()"] = was["()"]  # each branch of a `case` ends in a lone bracket
        whole = self._left_open(self.above + self.old + self.below)
        # If the file is not balanced, the suggestion may be what mends it.
        return all(abs(whole[pair] + now[pair] - was[pair]) <= abs(whole[pair]) for pair in whole)

    def _left_open(self, rows: list[str]) -> dict[str, int]:
        if not (words := _BLOCK_WORDS.get(self.path.suffix)):
            return brackets(rows)
        code = [_STRING_OR_COMMENT.sub("", row[:1000]) for row in rows]
        opened, closed = (sum(len(word.findall(row)) for row in code) for word in words)
        return brackets(rows) | {"blocks": opened - closed}

    def _is_no_code(self, rows: list[str]) -> bool:
        def has_marks(rows: list[str]) -> bool:
            return any(_NO_CODE.search(_STRING.sub("", row)) for row in rows)

        is_markup = self.path.suffix in (".html", ".htm", ".vue", ".svelte", ".erb")
        if not is_markup and has_marks(rows) and not has_marks(self.old + self.nearby):
            return True
        was_code = any(row.rstrip().endswith((";", "{", "}", ")")) for row in self.old)
        return was_code and not is_markup and all(map(_SENTENCE.fullmatch, filled(rows)))

    @cached_property
    def _definition(self) -> "Site":
        """Only the function or class around the lines. That may parse although the file is written
        for a later Python than ours."""
        if self.path.suffix != ".py":
            return self
        start = max((n for n, row in enumerate(self.above) if _DEFINITION.match(row)), default=0)
        stop = next((n for n, row in enumerate(self.below) if _DEFINITION.match(row)), None)
        return replace(self, above=self.above[start:], below=self.below[:stop])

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
