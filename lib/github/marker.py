"""The hidden line that makes a post ours. docs/formats.md describes it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

_VERSION = 1
_START = "<!-- tick-agents:"
_LINE = re.compile(r"<!-- tick-agents:v[0-9]+ (\{[^<>\n]*\}) -->")
_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|code|pre)\b", re.IGNORECASE)
# What could end the comment, or act as a mention or a reference if it were ever shown.
_UNSAFE = re.compile(r"[<>@#`]|-(?=-)")


@dataclass(frozen=True)
class Marker:
    agent: str
    subject: str
    data: dict[str, Any] = field(default_factory=dict, compare=False)
    """What the agent must know about this post even with no memory."""

    def line(self) -> str:
        fields = {"agent": self.agent, "subject": self.subject, **self.data}
        text = json.dumps(fields, separators=(",", ":"))
        safe = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
        return f"<!-- tick-agents:v{_VERSION} {safe} -->"


def read_marker(body: str) -> Marker | None:
    """The marker that we ended a post with. The caller checks the author."""
    if _START not in body:
        return None
    match = _LINE.fullmatch(body.rstrip().rpartition("\n")[2])
    if not match or body.count(_START) > 1:
        match = _find_in_edited(body)
    if not match:
        return None
    try:
        fields = json.loads(match[1])
        return Marker(str(fields.pop("agent")), str(fields.pop("subject")), fields)
    except (ValueError, KeyError, RecursionError):  # anyone can type a marker
        return None


def _find_in_edited(body: str) -> re.Match[str] | None:
    """A person may have written below our marker, even pasted another. So this is the first that
    follows some text and is not quoted or in code."""
    from markdown_it import MarkdownIt  # only an edited post needs it

    quoted = 0
    for place, block in enumerate(MarkdownIt("commonmark").disable("inline").parse(body)):
        if block.type == "html_block" and block.level == 0:
            if place and not quoted and (match := _LINE.match(block.content)):
                return match
            for end in _QUOTING_TAG.findall(block.content):
                quoted = max(0, quoted + (-1 if end else 1))
    return None
