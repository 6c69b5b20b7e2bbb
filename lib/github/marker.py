"""The hidden last line that makes a post ours. docs/formats.md describes it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

_VERSION = 1
_LINE = re.compile(r"<!-- tick-agents:v[0-9]+ (\{.*\}) -->")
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
    """The marker on a body's last line. The caller checks the author."""
    match = _LINE.fullmatch(body.rstrip().rpartition("\n")[2])
    if not match:
        return None
    try:
        fields = json.loads(match[1])
        return Marker(str(fields.pop("agent")), str(fields.pop("subject")), fields)
    except (ValueError, KeyError, RecursionError):  # anyone can type a marker
        return None
