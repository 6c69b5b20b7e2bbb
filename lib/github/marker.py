"""The hidden line that makes a post ours. docs/formats.md describes it."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec

from lib.base import commonmark
from lib.base.conversion import from_plain, to_plain
from lib.base.subject import Subject

_VERSION = 1
_START = "<!-- tick-agents:v"
_CARRIED = "for_slack"
"""The key of the messages that a post carries. They are no part of its marker's data."""
_LINE = re.compile(r"<!-- tick-agents:v[0-9]+ (\{[^<>\n]*\}) -->")
_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|code|pre)\b", re.IGNORECASE)
# What could end the comment, or act as a mention or a reference if it were ever shown.
_UNSAFE = re.compile(r"[<>@#`]|-(?=-)")


class MarkerData(msgspec.Struct, frozen=True, kw_only=True):
    """What an agent must know about its post even with no memory. Each kind of post has a
    subclass. Every field needs a default, since an older release may not have written it."""


Data = TypeVar("Data", bound=MarkerData)


@dataclass(frozen=True)
class Marker:
    """Two markers are equal if they name the same post, whatever their data."""

    agent: str
    subject: Subject
    data: dict[str, Any] = field(default_factory=dict, compare=False)
    """The data as it is stored. Agents write it with `holding`, and read it with `read`."""

    def holding(self, data: MarkerData) -> "Marker":
        return replace(self, data=to_plain(data))

    def read(self, kind: type[Data]) -> Data:
        """Data that a person has mangled by editing our post counts as never written."""
        try:
            return from_plain(self.data, kind)
        except msgspec.ValidationError:
            return kind()

    def says_the_same_as(self, other: "Marker") -> bool:
        return self == other and self.data == other.data

    def line(self, carried: object = None) -> str:
        fields = {"agent": self.agent, "subject": self.subject, **self.data}
        fields |= {_CARRIED: carried} if carried else {}
        text = json.dumps(fields, separators=(",", ":"))
        safe = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
        return f"<!-- tick-agents:v{_VERSION} {safe} -->"


def read_marker(body: str) -> Marker | None:
    """The marker that we ended a post with. The caller checks the author."""
    match = _own_line(body)
    if not match:
        return None
    try:
        fields = json.loads(match[1])
        fields.pop(_CARRIED, None)
        return Marker(str(fields.pop("agent")), Subject(fields.pop("subject")), fields)
    except (ValueError, KeyError, RecursionError):  # anyone can type a marker
        return None


def carried_in(body: str) -> Any:
    """The messages for Slack in the marker of a post, as they are stored."""
    match = _own_line(body) if _CARRIED in body and read_marker(body) else None
    return json.loads(match[1]).get(_CARRIED, []) if match else []


def with_marker(body: str, marker: Marker, carried: object = None) -> str:
    """Put this marker in the place of the one that the post has."""
    old = _own_line(body)
    assert old
    before, _, after = body.rpartition(old[0])
    return before + marker.line(carried) + after


def _own_line(body: str) -> re.Match[str] | None:
    if _START not in body:
        return None
    match = _LINE.fullmatch(body.rstrip().rpartition("\n")[2])
    return match if match and body.count(_START) == 1 else _find_in_edited(body)


def _find_in_edited(body: str) -> re.Match[str] | None:
    """Find our marker in a post that a person has edited.

    They may have written below it, or pasted another. So we take the first marker that follows some
    text and is not quoted or in code.
    """
    quoted = 0
    for place, block in enumerate(commonmark.parser().disable("inline").parse(body)):
        if block.type == "html_block" and block.level == 0:
            if place and not quoted and (match := _LINE.match(block.content)):
                return match
            for end in _QUOTING_TAG.findall(block.content):
                quoted = max(0, quoted + (-1 if end else 1))
    return None
