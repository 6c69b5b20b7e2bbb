"""Find the lines of a Jupyter notebook that a person wrote, and leave out those of its runs."""

import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from lib.evidence.patches import count_lines

_LARGEST = 50 * 2**20
_MOST_IN_ALL = 250 * 2**20
# Each value and each line becomes an object in memory, so it counts as this many bytes.
_BYTES_FOR_A_VALUE = 25

_Shape = Mapping[str, "_Shape | None"]
"""The keys of a JSON object that we look into, with None for those that we leave out. The elements
of a list have the key `*`."""
_CELL_METADATA = dict.fromkeys(
    ("execution", "ExecuteTime", "executionInfo", "outputId", "papermill", "collapsed", "scrolled")
)
_CELL: _Shape = {
    "outputs": None,
    "execution_count": None,
    "attachments": None,
    "metadata": {**_CELL_METADATA, "colab": {"base_uri": None, "height": None}},
}
_NOTEBOOK: _Shape = {
    "cells": {"*": _CELL},
    "metadata": {"widgets": None, "papermill": None, "language_info": {"version": None}},
}
_BETWEEN_VALUES = re.compile(r"[ \t\r\n,:]*")
_REST_OF_LINE = re.compile(rb"[ \t\r,]*\n")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Notebook:
    whole: bytes
    text: bytes
    """The lines that we keep, exactly as the file has them."""
    numbers: list[int]
    """The number in the file of each line of `text`."""

    def comparable(self) -> bytes:
        """`text` without the commas at line ends, which come and go with what we leave out."""
        return self.text.replace(b",\n", b"\n").replace(b",\r\n", b"\r\n")


class NotebookReader:
    """Reads the notebooks of one change, within a limit for each and a limit for them all."""

    def __init__(self) -> None:
        self._room = _MOST_IN_ALL

    def admit(self, *sizes: int) -> bool:
        """Take room for files of these sizes, and return whether there was enough."""
        if max(sizes) > _LARGEST or sum(sizes) > self._room:
            return False
        self._room -= sum(sizes)
        return True

    def read(self, data: bytes) -> Notebook | None:
        """Return None if this is no notebook, or one that would cost too much to parse."""
        if not data:
            return Notebook(b"", b"", [])
        if not self.admit(_BYTES_FOR_A_VALUE * sum(map(data.count, b",[{\n"))):
            return None
        # In Latin-1 each byte is one character, so a place in the text is a place in the data.
        text = data.decode("latin-1")
        start = _skip(text, len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0)
        spans = list[tuple[int, int]]()
        try:
            if not _is_notebook(text, start):
                return None
            _walk(text, start, _NOTEBOOK, spans)
        except (ValueError, RecursionError):
            return None
        return _without(data, spans)


def _is_notebook(text: str, start: int) -> bool:
    value, end = _DECODER.raw_decode(text, start)
    return (
        isinstance(value, dict) and isinstance(value.get("cells"), list) and not text[end:].strip()
    )


def _skip(text: str, at: int) -> int:
    between = _BETWEEN_VALUES.match(text, at)
    return between.end() if between else at


def _walk(text: str, at: int, shape: _Shape, spans: list[tuple[int, int]]) -> tuple[int, bool]:
    """Add to `spans` what we leave out of the valid JSON value that starts at `at`.

    Return where the value ends, and whether anything in it is kept.
    """
    if not shape or text[at] not in "{[":
        return _DECODER.raw_decode(text, at)[1], True
    is_object, keeps_any = text[at] == "{", False
    at = _skip(text, at + 1)
    while text[at] not in "}]":
        start, earlier = at, len(spans)
        key, at = _DECODER.raw_decode(text, at) if is_object else ("*", at)
        inner = shape.get(key, {})
        end, is_kept = _walk(text, _skip(text, at), inner or {}, spans)
        if inner is None or not is_kept:
            spans[earlier:] = [(start, end)]
        else:
            keeps_any = True
        at = _skip(text, end)
    return at + 1, keeps_any or not is_object


def _without(data: bytes, spans: list[tuple[int, int]]) -> Notebook:
    """Leave out each line that holds nothing but a part of one span. Any other line stays whole."""
    parts, numbers = [], list[int]()
    searched, done, number = 0, 0, 1
    for start, end in spans:
        first = searched + len(data[searched:start].rstrip(b" \t"))
        searched = end
        if data[first - 1 : first] != b"\n":
            first = data.find(b"\n", start, end) + 1 or len(data)
        rest = _REST_OF_LINE.match(data, end)
        last = rest.end() if rest else data.rfind(b"\n", start, end) + 1
        if first < last:
            parts.append(data[done:first])
            numbers += range(number, number + count_lines(parts[-1]))
            done, number = last, number + data.count(b"\n", done, last)
    parts.append(data[done:])
    numbers += range(number, number + count_lines(parts[-1]))
    return Notebook(data, b"".join(parts), numbers)
