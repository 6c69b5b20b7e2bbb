"""The file tools. They reach the dossier alone, and change only its `repo/`."""

import os
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import count, islice
from pathlib import Path
from typing import Any

import re2  # type: ignore[import-untyped]
from jsonschema import Draft7Validator

from lib.base.text import clip
from lib.evidence.tree import LARGEST_FILE

_SEARCH_SECONDS, _LARGEST_PROGRAM = 20, 2000
_LONGEST_LINE = 1 << 20
_SHOWN_OF_A_LINE, _SHOWN_OF_A_MATCH = 2000, 300
_TEXT, _PATTERN = {"type": "string"}, {"type": "string", "maxLength": 500}
_PATH = {"type": "string", "maxLength": 800}
_NUMBER = {"type": "integer", "minimum": 0}


def _tool(name: str, purpose: str, needs: dict[str, Any], **optional: Any) -> dict[str, Any]:
    shape = {"type": "object", "properties": needs | optional, "required": [*needs]}
    return {"name": name, "description": purpose, "parameters": shape}


TOOLS = {
    "Read": _tool(
        "read",
        "Read a file's numbered lines, from line `offset` on.",
        {"path": _PATH},
        offset=_NUMBER,
        limit=_NUMBER,
    ),
    "Grep": _tool(
        "search",
        "Find the lines that match a regular expression, in a file or under a folder.",
        {"pattern": _PATTERN},
        path=_PATH,
    ),
    "Glob": _tool(
        "list",
        "List a folder, or all files under it that match a `pattern` such as *.py.",
        {},
        path=_PATH,
        pattern=_PATTERN,
    ),
    "Edit": _tool(
        "edit",
        "In a file under repo/, replace the text `old`, which must occur once, with `new`.",
        {"path": _PATH, "old": _TEXT, "new": _TEXT},
    ),
    "Write": _tool("create", "Write a whole file under repo/.", {"path": _PATH, "content": _TEXT}),
}
"""Each tool's definition, under the name that the model interface has for it."""


class _ToolRefused(Exception):
    """We will not run this tool call. The model is shown the message."""


class Toolbox:
    """Runs the tool calls that the model makes on the dossier."""

    def __init__(self, folder: Path, allowed: list[str], ends: float) -> None:
        self._folder, self._ends, self._page = folder.resolve(), ends, 0
        # There is no tool for notebooks here, since `edit` takes them as it takes any text.
        self.offered = {TOOLS[name]["name"]: TOOLS[name] for name in allowed if name in TOOLS}

    def run(self, name: str, arguments: object, page: int) -> str:
        """Run a tool, and return its result or its error as text of at most about `page`
        characters.
        """
        self._page = max(_SHOWN_OF_A_MATCH, page)
        if not (tool := self.offered.get(name.lower())):
            return f"Error: there is no such tool. Use one of: {', '.join(self.offered)}."
        if not isinstance(arguments, dict):
            return "Error: the arguments are not a JSON object."
        known = tool["parameters"]["properties"]
        given = {
            key: int(value) if known[key] is _NUMBER and _is_digits(value) else value
            for key, value in arguments.items()
            if key in known and value is not None
        }
        for fault in Draft7Validator(tool["parameters"]).iter_errors(given):
            return f"Error: {clip(fault.message, 200)}"
        try:
            return str(getattr(self, f"_{tool['name']}")(**given))
        except FileNotFoundError:
            return "Error: there is no such file. A path in the repository starts with repo/."
        except OSError as error:
            return f"Error: {error.strerror}."
        except Exception as error:  # noqa: BLE001
            return f"Error: {clip(str(error), 200)}"

    def _read(self, path: str, offset: int = 1, limit: int = 0) -> str:
        first, rows, room = max(1, int(offset)), list[str](), self._page
        for number, line in islice(enumerate(_lines(self._inside(path)), 1), first - 1, None):
            row = f"{number}\t{clip(_text(line), min(_SHOWN_OF_A_LINE, self._page))}"
            room -= len(row) + 1
            if rows and (room < 0 or len(rows) == limit):
                return "\n".join([*rows, f"[There is more. Go on with offset={number}.]"])
            rows.append(row)
        return "\n".join(rows) or f"[The file has no line {first}.]"

    def _search(self, pattern: str, path: str = "") -> str:
        options = re2.Options()
        options.log_errors = False
        # RE2 takes time in proportion to the text, whatever the pattern.
        wanted = re2.compile(pattern.encode(), options)
        # A search costs this size times the length of the line.
        if wanted.programsize > _LARGEST_PROGRAM:
            raise _ToolRefused("the pattern is too complex. Use smaller counts.")
        ends = min(self._ends, time.monotonic() + _SEARCH_SECONDS)

        def matches() -> Iterator[str]:
            for file in self._files(self._inside(path)):
                for number, line in zip(count(1), _lines(file), strict=False):
                    if time.monotonic() > ends:
                        yield "[The search ran out of time here. Name a narrower path.]"
                        return
                    if found := wanted.search(line):
                        start = found.start() - 80 if len(line) > _SHOWN_OF_A_MATCH else 0
                        shown = clip(_text(line[max(0, start) :]), _SHOWN_OF_A_MATCH)
                        yield f"{self._name(file)}:{number}:{shown}"

        return self._paged(matches())

    def _list(self, path: str = "", pattern: str = "") -> str:
        folder = self._inside(path)
        if not pattern:
            return self._paged(
                self._name(p) + ("/" if p.is_dir() else "") for p in _children(folder)
            )
        glob = pattern.replace("**/", "")
        names = map(self._name, self._files(folder))
        return self._paged(n for n in names if fnmatchcase(f"/{n}", f"*/{glob}"))

    def _edit(self, path: str, old: str, new: str) -> str:
        file = self._writable(path)
        text = _unix(file.read_bytes().decode(errors="surrogateescape"))
        if not old or (times := text.count(_unix(old))) != 1:
            found = f"occurs {times} times" if old else "is empty"
            raise _ToolRefused(f"`old` {found}. Copy more of the file, without its line numbers.")
        return self._save(file, text.replace(_unix(old), _unix(new)))

    def _create(self, path: str, content: str) -> str:
        return self._save(self._writable(path), content)

    def _save(self, file: Path, text: str) -> str:
        """Write the file. lib/editing later restores the original ending of each line."""
        if len(data := text.encode(errors="surrogateescape")) > LARGEST_FILE:
            raise _ToolRefused("the file would be over 5 MB.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return f"Saved {self._name(file)}."

    def _inside(self, name: str) -> Path:
        path = Path(os.path.normpath(self._folder / name))
        if not path.is_relative_to(self._folder) or path.resolve() != path:
            raise _ToolRefused("that path is outside the dossier, or goes through a link.")
        if ".git" in self._name(path).lower().split("/"):
            raise _ToolRefused("a git directory is out of reach.")
        return path

    def _writable(self, name: str) -> Path:
        if self._folder / "repo" not in (path := self._inside(name)).parents:
            raise _ToolRefused("only files under repo/ can change. Start the path with repo/.")
        return path

    def _files(self, path: Path) -> Iterator[Path]:
        if not path.is_dir():
            yield path
            return
        for child in _children(path):
            yield from self._files(child)

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._folder))

    def _paged(self, rows: Iterator[str]) -> str:
        kept, room = list[str](), self._page
        for row in rows:
            if (room := room - len(row) - 1) < 0 and kept:
                return "\n".join([*kept, "[There is more. Narrow the path or the pattern.]"])
            kept.append(row)
        return "\n".join(kept) or "[Nothing was found.]"


def _children(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.is_symlink() and p.name.lower() != ".git")


def _lines(path: Path) -> Iterator[bytes]:
    """Yield a file's lines, which only a line feed ends. A huge line is cut to its start."""
    with path.open("rb") as file:
        while line := (rest := file.readline(_LONGEST_LINE)):
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(_LONGEST_LINE)
            yield line.rstrip(b"\r\n")


def _text(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace")


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _is_digits(value: object) -> bool:
    return isinstance(value, str) and value.isdecimal() and len(value) < 12
