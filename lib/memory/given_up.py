"""The work that was given up lately, for `agent status`. Memory keeps it among the drafts."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import now
from lib.base.conversion import from_plain, to_plain
from lib.memory.drafts import Drafts

OVER = "over"
"""The version of work that ended undone. No work has it, so if its subject is listed again, it is
taken up afresh."""
_NAME = "given up "
_LATELY = timedelta(days=7)


@dataclass(frozen=True)
class GivenUp:
    agent: str
    subject: str
    time: datetime
    why: str
    number: int
    """The issue or pull request that it belongs to, or 0."""
    title: str
    url: str


def keep_given_up(drafts: Drafts, work: GivenUp) -> None:
    """The caller must have removed its secrets."""
    drafts.keep(f"{_NAME}{work.agent} {work.subject}", to_plain(work))


def given_up_lately(drafts: Drafts) -> list[GivenUp]:
    """The latest comes first."""
    kept = (from_plain(each, GivenUp) for each in map(drafts.read, drafts.names(_NAME)) if each)
    recent = (each for each in kept if now() - each.time < _LATELY)
    return sorted(recent, key=lambda each: (each.time, each.agent, each.subject), reverse=True)
