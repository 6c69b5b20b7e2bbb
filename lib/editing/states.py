"""The states of an attempt at a change and of its pull request, and the words for each.

The comment on GitHub has its own, longer text in prompts/_attempt.md, which operators can replace.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from lib.github.marker import MarkerData


class AttemptState(StrEnum):
    """Markers store these values, so they never change."""

    # Before the model has answered.
    CHARGED = "charged"
    RETURNED = "returned"
    NOT_TRIED = "not tried"
    NO_BRANCH = "no branch"
    ALREADY_OPEN = "already open"
    UNNEEDED = "unneeded"
    EDITED = "edited"
    SPENT = "spent"
    STOPPED = "stopped"
    # How the attempt ended.
    PUSHED = "pushed"
    RETITLED = "retitled"
    ASKED = "asked"
    UNCHANGED = "unchanged"
    REFUSED = "refused"
    OBJECTED = "objected"
    UNCHECKED = "unchecked"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    WITHDRAWN = "withdrawn"
    DIED = "died"
    # What became of the pull request.
    GREEN = "green"
    PENDING = "pending"
    MERGED = "merged"
    CLOSED = "closed"
    THEIRS = "theirs"
    CONFLICT = "conflict"
    UPDATED = "updated"
    BEHIND = "behind"
    RESUMED = "resumed"
    REWRITTEN = "rewritten"
    SAME_FAILURE = "same failure"


UNFINISHED = (AttemptState.CHARGED, AttemptState.RETURNED)
"""The note promises an attempt whose result has not been told yet."""
ABOUT_THE_BRANCH = (
    *(AttemptState.UPDATED, AttemptState.BEHIND),
    *(AttemptState.RESUMED, AttemptState.REWRITTEN),
)
"""Their text is in prompts/_branch.md, since an operator's older `_attempt.md` has none."""
MENDED = (AttemptState.PUSHED, AttemptState.RETITLED)
"""The attempt has changed the pull request."""


class Wording(NamedTuple):
    status: str = ""
    """What `agent status` says of an issue in this state."""
    notice: str = ""
    """What the team's channel is told when this state is reached."""


_READY = "my pull request is ready for review"
FOR_A_PERSON = "a person is needed: "
DRAFT_NOTICE = FOR_A_PERSON + "my pull request is a draft"
"""It takes the place of a notice that would call a draft ready."""
WORDING = dict.fromkeys(AttemptState, Wording()) | {
    AttemptState.CHARGED: Wording(
        notice="my pull request fails its checks, and a repair has begun"
    ),
    AttemptState.EDITED: Wording(
        "someone who cannot write here edited it after it was handed to the agent",
        FOR_A_PERSON + "the issue was edited after it was handed to me",
    ),
    AttemptState.SPENT: Wording(
        "its attempts are used up", FOR_A_PERSON + "the attempts are used up"
    ),
    AttemptState.STOPPED: Wording("a person said stop"),
    AttemptState.PUSHED: Wording(notice=_READY),
    AttemptState.ASKED: Wording("it asked a question", FOR_A_PERSON + "the model has a question"),
    AttemptState.UNCHANGED: Wording(
        "the model made no change", FOR_A_PERSON + "the model changed nothing"
    ),
    AttemptState.REFUSED: Wording("its change was refused", FOR_A_PERSON + "a change was refused"),
    AttemptState.UNCHECKED: Wording(
        "the second model did not approve its change",
        FOR_A_PERSON + "the second model did not approve a change",
    ),
    AttemptState.FAILED: Wording(
        "its last attempt failed", FOR_A_PERSON + "the model gave no usable answer"
    ),
    AttemptState.INTERRUPTED: Wording(
        notice=FOR_A_PERSON + "the call to the model failed during a change"
    ),
    AttemptState.WITHDRAWN: Wording(
        "its change was withdrawn", FOR_A_PERSON + "a change was withdrawn"
    ),
    AttemptState.DIED: Wording(
        "the run that made its last attempt died", FOR_A_PERSON + "a run died during an attempt"
    ),
    AttemptState.GREEN: Wording("its pull request's checks have passed", _READY),
    AttemptState.PENDING: Wording(
        "its pull request's checks have neither passed nor failed",
        FOR_A_PERSON + "my pull request's checks have neither passed nor failed",
    ),
    AttemptState.MERGED: Wording("its pull request is merged", "my pull request is merged"),
    AttemptState.CLOSED: Wording("its pull request was closed"),
    AttemptState.THEIRS: Wording("a person has pushed their own work to its pull request"),
    AttemptState.CONFLICT: Wording(
        "its pull request conflicts with its base",
        FOR_A_PERSON + "my pull request conflicts with its base",
    ),
    AttemptState.BEHIND: Wording(
        "a person must bring its pull request up to date",
        FOR_A_PERSON + "my pull request must be brought up to date",
    ),
    AttemptState.RESUMED: Wording("its pull request has moved on, and is followed again"),
    AttemptState.REWRITTEN: Wording(
        "the base of its pull request was rewritten",
        "my pull request is closed, because its base was rewritten",
    ),
    AttemptState.SAME_FAILURE: Wording(
        "its pull request fails in the same way after a repair",
        FOR_A_PERSON + "my pull request fails in the same way again",
    ),
}
ENDINGS = {
    AttemptState.MERGED: "my pull request is merged",
    AttemptState.STOPPED: "the work is stopped",
    AttemptState.CLOSED: "my pull request was closed, so the work ends",
    AttemptState.THEIRS: "a person has taken over my pull request, so the work ends",
}
"""The states in which a worked issue's thread in Slack is told that the work is over."""


class AttemptData(MarkerData, frozen=True, kw_only=True, omit_defaults=True):
    """The marker of a note about an attempt, or of the pull request that an attempt opened."""

    state: AttemptState | None = None
    """None if the post is no such note."""
    branch: str = ""
    day: str = ""
    sha: str = ""
    """The commit that was pushed."""
    parent: str | None = None
    """Where the branch was before that push. Empty if the branch was new."""
    base: str = ""
    """The commit of the base branch that the push merged in, or that is to be merged in."""
    failure: str | UnsetType | None = UNSET
    """For a repair: the fingerprint of the failed runs, or None if no run had failed."""
    review: list[str] | None = None
    """For a repair: the keys of the reviews and comments that it acted on."""
    words: dict[str, int] | None = None
    """For a repair: how many words each of those had."""
    hears_all: bool = False
    """For a pull request: a request anywhere on it can start a repair. An earlier release passed
    over its conversation, and an upgrade must not pay for what was written there."""
    attempt: int = 0
    most: int = 0
    """How many attempts a round has."""
    at: str = ""
    """The head of the pull request that the note is about."""

    @property
    def begins_a_renewal(self) -> bool:
        """Whether it announces a merge in which only lock files conflict, which has no number."""
        return self.state is AttemptState.CHARGED and not self.attempt
