"""What came of an agent's turn, for the closing line, `--json` and the exit code."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from typing import Any

from lib.base.clock import now, stamp
from lib.base.errors import (
    Capped,
    CredentialRejected,
    Failure,
    NeedsPerson,
    StopsEverything,
    as_failure,
)
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.base.text import count
from lib.base.usage import Usage
from lib.config.config_file import BrokenConfig
from lib.memory.runs import LastTurn
from lib.memory.subjects import Waiting

LOCKED = "skipped: another run holds the lock"
NOT_LOOKED_AT = "skipped: GitHub's hourly quota is low, so this waits for a later tick"
ANOTHER_RUN = "another run is working on it"
EARLIER_TICK = "an earlier tick is still working on it"
TAKEN_OVER = "the next tick takes it over"
_NOTHING_USED = Usage()
_STATUSES = ("posted", "applied", "previewed", "waiting", "parked", "failed")
_IN_WORDS = {"parked": "set aside"}


class Reach(IntEnum):
    """How much of the work waits for a person because of an error. See `lib.base.errors`."""

    NOTHING = 0
    ITEM = 1
    REPOSITORY = 2
    EVERYTHING = 3


@dataclass(frozen=True)
class Item:
    subject: str
    status: str
    note: str = ""
    urls: list[str] = field(default_factory=list)
    effects: list[dict[str, Any]] = field(default_factory=list)


@dataclass(slots=True)  # a large fleet has thousands
class Outcome:
    repo: str
    agent: str
    items: list[Item] = field(default_factory=list)
    usage: Usage = _NOTHING_USED
    exit_code: int = 0
    note: str = ""
    """What ended the turn early, if anything did."""
    logged: bool = False
    """Whether the note has already been logged as an error."""
    alarms: set[str] = field(default_factory=set)
    """Caps that are reached and credentials that are rejected."""
    sure_reach: Reach = Reach.NOTHING
    """The widest reach among the errors that cannot be a passing fault."""
    possible_reach: Reach = Reach.NOTHING
    waiting: dict[str, Waiting] = field(default_factory=dict)
    """What each subject waits for, where we know it."""
    arose_at: dict[str, datetime] = field(default_factory=dict)
    """When the work of each item arose, where GitHub says so."""
    reminders: Sequence[datetime] = ()
    is_repeated: bool = False
    """Nothing has changed in the repository, so this is how the agent's last turn ended."""

    @property
    def unfinished(self) -> list[Item]:
        return [item for item in self.items if item.status in ("waiting", "parked", "failed")]

    @property
    def is_off(self) -> bool:
        return self.note.startswith("off: ")

    @property
    def was_cut_short(self) -> bool:
        """Whether the turn may not have met all the trouble that its work has."""
        is_unseen = self.note in (LOCKED, NOT_LOOKED_AT) or (self.is_repeated and bool(self.items))
        is_shared = any(item.note in (ANOTHER_RUN, EARLIER_TICK, TAKEN_OVER) for item in self.items)
        return is_unseen or is_shared or self.exit_code == 1

    def met(self, error: Exception, during: Reach = Reach.ITEM) -> None:
        """`during` says what was being worked on: one subject, or the repository as a whole."""
        # A push mends a broken config.yml, so that is no reason for `agent watch` to stop.
        if isinstance(error, NeedsPerson) and not isinstance(error, BrokenConfig):
            reach = Reach.EVERYTHING if isinstance(error, StopsEverything) else during
            self.possible_reach = max(self.possible_reach, reach)
            if not error.may_pass:
                self.sure_reach = max(self.sure_reach, reach)
        if isinstance(error, Capped | CredentialRejected):
            # What a server said in brackets can differ from run to run.
            self.alarms.add(str(error) if isinstance(error, Capped) else str(error).split(" (")[0])

    def stop(self, failure: Failure, logged: bool = False, during: Reach = Reach.ITEM) -> None:
        self.exit_code = max(self.exit_code, failure.exit_code)
        self.note, self.logged = str(failure), logged
        self.met(failure, during)

    def fail(self, error: Exception, log: Log | None) -> Failure:
        """End the turn with an error that is not about one subject. With no `log`, it has been
        logged already."""
        failure = as_failure(error)
        if log:
            log.error(str(failure))
        self.stop(failure, logged=True, during=Reach.REPOSITORY)
        return failure

    def closing_line(self, in_log: bool = False) -> str:
        counts = Counter(item.status for item in self.items)
        parts = [
            f"{counts[each]} {_IN_WORDS.get(each, each)}" for each in _STATUSES if counts[each]
        ]
        if self.usage.calls:
            parts += [count(self.usage.calls, "model call"), self.usage.named_cost]
        if self.note:
            note = "see the error above" if in_log and self.logged else self.note
            parts.append(f"failed: {note}" if self.exit_code else note)
        return ", ".join(parts) or "nothing to do"

    def for_status(self, secrets: Secrets) -> LastTurn:
        unfinished = [
            {"subject": item.subject, "status": item.status, "note": secrets.scrub(item.note)}
            for item in self.unfinished
        ]
        summary = secrets.scrub(self.closing_line())
        return LastTurn(self.repo, self.agent, stamp(now()), self.exit_code, summary, unfinished)

    def as_data(self) -> dict[str, Any]:
        return {
            "repo": self.repo,
            "agent": self.agent,
            "exit_code": self.exit_code,
            "summary": self.closing_line(),
            "model_calls": self.usage.calls,
            "cost_usd": self.usage.cost_usd,
            "items": [vars(item) for item in self.items],
        }
