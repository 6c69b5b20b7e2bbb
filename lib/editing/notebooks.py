"""Keep an edited Jupyter notebook valid, and keep the text of all that did not change in it.

Claude Code's tool writes the whole notebook anew: with its own indent, escapes and numbers, with a
cell's source on one line, and without that cell's outputs.
"""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[ \t\r\n,:]*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_OF_A_RUN = ("execution_count", "outputs")
_OLDEST_FORMAT = 4


class _Member(NamedTuple):
    """An element of a JSON list, or an entry of an object."""

    key: str
    label: str
    """The text of the key and its colon. It is empty in a list."""
    text: str


def is_valid(data: bytes) -> bool:
    """Return whether this is a notebook whose cells have all that Jupyter needs."""
    notebook = parsed(data)
    if not notebook or not isinstance(notebook.get("metadata"), dict):
        return False
    ids = [str(cell["id"]) for cell in notebook["cells"] if "id" in cell]
    return (
        isinstance(notebook.get("nbformat"), int)
        and notebook["nbformat"] >= _OLDEST_FORMAT
        and len(ids) == len(set(ids))
        and all(
            cell.get("cell_type") in ("code", "markdown", "raw")
            and isinstance(cell.get("metadata"), dict)
            and all((key in cell) == (cell["cell_type"] == "code") for key in _OF_A_RUN)
            for cell in notebook["cells"]
        )
    )


def in_the_form_of(old: bytes, new: bytes) -> bytes:
    """Return the notebook `new`, written as `old` is. If either is no notebook, return `new`."""
    before, after = parsed(old), parsed(new)
    if not before or not after:
        return new
    olds, news = before["cells"], after["cells"]
    pairs = dict(_pairs([*map(_identity, olds)], [*map(_identity, news)]))
    for index, cell in enumerate(news):
        _tidy(cell, olds[pairs[index]] if index in pairs else {})
    text = old.decode("utf-8-sig").replace("\r\n", "\n")
    body = text.strip()
    indent = re.match(r"\{\n([ \t]*)", body)
    writer = _Writer(indent[1] if indent else None, body.isascii() and "\\u" in body)
    try:
        return text.replace(body, writer.merged(body, after, 0)).encode(errors="backslashreplace")
    except RecursionError:
        return new


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def parsed(data: bytes) -> dict[str, Any] | None:
    """Return the notebook, or None unless it is JSON with cells that each have a source."""
    try:
        notebook = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        return None
    for cell in notebook["cells"]:
        source = cell.get("source") if isinstance(cell, dict) else None
        if not isinstance(source, str | list) or not all(isinstance(x, str) for x in source):
            return None
    return notebook


def _tidy(cell: dict[str, Any], old: dict[str, Any]) -> None:
    """Make the cell what Jupyter would save after the same edit, which keeps the last outputs."""
    source = "".join(cell["source"])
    is_edited = not old or source != "".join(old["source"])
    if not is_edited:
        cell["source"] = old["source"]
    else:
        cell["source"] = source if isinstance(old.get("source"), str) else _LINE.findall(source)
    if cell.get("cell_type") != "code":
        for key in _OF_A_RUN:
            cell.pop(key, None)
        return
    if is_edited and not cell.get("outputs") and cell.get("id") == old.get("id"):
        cell.update({key: old[key] for key in _OF_A_RUN if key in old})
    cell.setdefault("execution_count", None)
    cell.setdefault("outputs", [])


def _identity(value: Any) -> str:
    """What tells an element of a list from the others. For a cell, that is its id or its source."""
    if (
        isinstance(value, dict)
        and "cell_type" in value
        and isinstance(value.get("source"), str | list)
    ):
        return str(value.get("id") or "".join(map(str, value["source"])))
    return _comparable(json.dumps(value))


def _comparable(text: str) -> str:
    """JavaScript has only one kind of number, so it writes 1.0 as 1 and rounds a long integer."""
    return json.dumps(json.loads(text, parse_int=float), sort_keys=True)


def _pairs(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the index of each new element that stays or replaces one, with that one's index."""
    for _, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        if b - a == d - c:
            yield from zip(range(c, d), range(a, b), strict=True)
        elif b - a == 1 and d > c:  # one was edited, and others were put beside it
            alike = {i: SequenceMatcher(None, old[a], new[i]).quick_ratio() for i in range(c, d)}
            yield max(alike, key=lambda i: alike[i]), a


class _Writer(NamedTuple):
    indent: str | None
    only_ascii: bool

    def merged(self, old: str, new: Any, depth: int) -> str:
        """Write `new` as JSON, with the text of `old` for each part that is equal."""
        if old and _comparable(old) == _comparable(json.dumps(new)):
            return old
        kind = "{" if isinstance(new, dict) else "[" if isinstance(new, list) else None
        members = list(_members(old)) if new and old[:1] == kind else []
        if not members:
            text = json.dumps(new, indent=self.indent, ensure_ascii=self.only_ascii, sort_keys=True)
            return text.replace("\n", "\n" + (self.indent or "") * depth)
        if isinstance(new, dict):
            known = {member.key for member in members}
            members += [_Member(key, f"{json.dumps(key)}: ", "") for key in new if key not in known]
            parts = [
                each.label + self.merged(each.text, new[each.key], depth + 1)
                for each in members
                if each.key in new
            ]
        else:
            olds = [_identity(json.loads(member.text)) for member in members]
            pairs = dict(_pairs(olds, [*map(_identity, new)]))
            parts = [
                self.merged(members[pairs[index]].text if index in pairs else "", value, depth + 1)
                for index, value in enumerate(new)
            ]
        inside = old[1:-1]
        first, last = inside.removesuffix(inside.lstrip()), inside.removeprefix(inside.rstrip())
        return old[0] + first + f",{first or ' '}".join(parts) + last + old[-1]


def _members(text: str) -> Iterator[_Member]:
    at = _skip(text, 1)
    while text[at] not in "}]":
        key, label_end = _DECODER.raw_decode(text, at) if text[0] == "{" else ("", at)
        start = _skip(text, label_end)
        _, end = _DECODER.raw_decode(text, start)
        yield _Member(key, text[at:start], text[start:end])
        at = _skip(text, end)


def _skip(text: str, at: int) -> int:
    between = _BETWEEN_VALUES.match(text, at)
    return between.end() if between else at
