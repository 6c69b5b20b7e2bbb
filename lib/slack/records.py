"""What we say in Slack, and what members say to us there."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msgspec import Struct

LONGEST_DELAY = timedelta(days=1)
"""An older message is not sent any more, and an older command is not obeyed."""
WORKED_ISSUE = "issue "
"""With the issue's number, this names the thread of an issue that we work on."""
OUTAGE = "outage "
"""The name of an outage's thread begins with this."""
IN_SLACK = "slack:"
"""With a member's id, this stands where a login would. No login has a colon."""


class Message(Struct, frozen=True, omit_defaults=True):
    """Markers and memory store it, so a new field needs a default."""

    id: str
    """The same news always has the same id, by which we find it in Slack."""
    thread: str
    """Names the thread within its repository. The first message with this name starts it."""
    text: str
    time: str
    in_channel: bool = False
    """Whether the channel shows it even if it is a reply."""
    link: str = ""
    repo: str = ""
    login: str = ""
    """The account on GitHub that wrote the post. Its runs take the commands in the thread."""


@dataclass(frozen=True)
class Command:
    """`stop` or `retry` from a member who may say so, which has no answer yet."""

    word: str
    member: str
    ts: str
    repo: str
    number: int
    login: str
    is_overtaken: bool
    """Whether a `stop` follows it."""


def message_id(*parts: object) -> str:
    return hashlib.sha256(repr([*map(str, parts)]).encode(errors="replace")).hexdigest()[:16]


def answer_id(ts: str) -> str:
    """The id of our one answer to a member's message."""
    return f"answer {ts}"


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)
