"""The next step for one issue, from its state and a policy. Nothing is read or written here."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from lib.config.policy import Policy
from lib.editing.states import ABOUT_THE_BRANCH, AttemptState

QUIET = timedelta(seconds=90)
PATIENCE = timedelta(hours=2)
_GOES_ON = (
    AttemptState.RETITLED,
    *(AttemptState.PUSHED, AttemptState.GREEN, AttemptState.PENDING),
    *(AttemptState.RETURNED, AttemptState.OBJECTED, AttemptState.INTERRUPTED),
    *ABOUT_THE_BRANCH,
)
STRICT_RETRIES = (
    *(AttemptState.REFUSED, AttemptState.UNCHANGED),
    *(AttemptState.FAILED, AttemptState.UNCHECKED),
)
"""After these a strict policy tries again by itself, where the other hands over to a person."""


class MergeBy(StrEnum):
    """Who can merge the base into our branch."""

    GIT = "git"
    COMMAND = "command"
    """Only lock files conflict, and `changes.lock` renews them. That uses no attempt."""
    MODEL = "model"
    PERSON = "person"


@dataclass(frozen=True)
class PullState:
    state: str
    """`open`, `closed` or `merged`; or `replaced`, if we closed it to open a fresh one."""
    ours: bool = True
    """Whether the branch is free of other people's own work."""
    rewritten: bool = False
    """Whether the base has lost a commit that our branch was built on."""
    helped: bool = False
    """Whether the last note waited for a commit of someone else's, and that has come."""
    has_merged: bool = False
    """Whether a merge of ours is pushed, and only its note is missing."""
    conflicts: bool = False
    merge_by: MergeBy | None = None
    """None unless it conflicts with its base or must be up to date with it."""
    failure: str | None = None
    """The fingerprint of the failed runs on its head; empty if their logs are missing."""
    passed: bool = False
    pending: bool = False
    """A run or another check has yet to end."""
    about_checks: tuple[str, ...] = ()
    """Sentences for the notes `green` and `pending`: what was seen, and what could not be."""
    has_other_ci: bool = False
    age: timedelta = timedelta()
    """The time since its head was pushed."""
    review_age: timedelta | None = None
    """The time since someone last added to a review that no attempt has read yet."""
    told: frozenset[AttemptState] = frozenset()
    """The states that were announced for this head."""


@dataclass(frozen=True)
class RoundState:
    """A round runs from the go label to an ending, and has a budget of its own."""

    open: bool = True
    active: bool = True
    """Whether the issue has the go label or the working label."""
    not_allowed: str = ""
    """Why this round may not start or go on."""
    stopped: bool = False
    edited: bool = False
    """Whether an untrusted person edited the issue after it got the go label."""
    last: AttemptState | None = None
    """The state in this round's last note."""
    answered: bool = False
    attempts: int = 0
    replaced: int = 0
    """How many of those went into pull requests that we closed. A fresh one has a new budget."""
    failures: frozenset[str] = frozenset()
    """The fingerprints of the failures that this round has already tried to repair."""
    attempts_today: int = 0
    pull: PullState | None = None


class Action(StrEnum):
    ATTEMPT = "attempt"
    SAY = "say"
    """Post a note about a new state."""
    MERGE = "merge"
    """Merge the base in, with no model."""
    CLOSE = "close"
    """Close the pull request, so that the next step opens a fresh one."""
    TIDY = "tidy"
    """Make the labels match a state that was already told."""
    WAIT = "wait"
    CAPPED = "capped"
    """Wait, because a limit on spending is reached."""
    REST = "rest"
    """No round is under way."""


@dataclass(frozen=True)
class Step:
    action: Action
    detail: str = ""
    """The AttemptState to say or to tidy up after, or the reason to wait."""


def is_ending(state: AttemptState, policy: Policy) -> bool:
    return state not in (*_GOES_ON, *(STRICT_RETRIES if policy.strict else ()))


def most_attempts(state: RoundState, policy: Policy) -> int:
    return policy.attempts + state.replaced


def gets_a_successor(state: RoundState, policy: Policy) -> bool:
    """Whether we open a fresh pull request after we have closed this one."""
    has_ended = state.last and is_ending(state.last, policy)
    return state.active and not has_ended and _may_go_on(state)


def _may_go_on(state: RoundState) -> bool:
    return state.open and not state.stopped and not state.not_allowed


def next_step(state: RoundState, policy: Policy) -> Step:
    pull, last = state.pull, state.last
    resumed = last == AttemptState.ASKED and state.answered
    if last == AttemptState.CHARGED:
        return Step(Action.SAY, AttemptState.DIED)
    if pull and pull.rewritten:
        return Step(Action.CLOSE)
    if last and is_ending(last, policy) and pull and pull.helped and _may_go_on(state):
        return Step(Action.SAY, AttemptState.RESUMED)
    if last and is_ending(last, policy) and not (resumed and state.open):
        return Step(Action.TIDY if state.active else Action.REST, last)
    if not state.active and not resumed:
        return Step(Action.REST)
    if pull and pull.state != "open":
        return Step(Action.SAY, pull.state)
    if not state.open:
        return Step(Action.TIDY, AttemptState.MERGED) if last else Step(Action.REST)
    if state.not_allowed:
        return Step(Action.WAIT, state.not_allowed)
    if state.stopped:
        return Step(Action.SAY, AttemptState.STOPPED)
    if pull and (step := _follow(pull, state, resumed, policy)):
        return step
    is_free = pull and pull.merge_by is MergeBy.COMMAND
    if state.attempts >= most_attempts(state, policy) and not is_free:
        return Step(Action.SAY, AttemptState.SPENT)
    if state.edited:
        return Step(Action.SAY, AttemptState.EDITED)
    if state.attempts_today >= policy.per_day:
        return Step(Action.CAPPED, f"today's {policy.per_day} attempts are used (UTC)")
    return Step(Action.ATTEMPT)


def _follow(pull: PullState, state: RoundState, resumed: bool, policy: Policy) -> Step | None:
    """None if the pull request needs another attempt."""
    if not pull.ours:
        return Step(Action.SAY, AttemptState.THEIRS)
    if pull.has_merged:
        return Step(Action.MERGE)
    has_asked = AttemptState.BEHIND in pull.told
    if pull.conflicts:
        if pull.merge_by is MergeBy.GIT and not has_asked:
            return Step(Action.MERGE)
        if pull.merge_by is MergeBy.COMMAND:
            return None
        if pull.merge_by is MergeBy.MODEL and state.attempts < most_attempts(state, policy):
            return None
        return Step(Action.SAY, AttemptState.CONFLICT)
    if pull.review_age is not None:
        return (
            Step(Action.WAIT, "a review is still being written")
            if pull.review_age < QUIET
            else None
        )
    if resumed:
        return None
    if pull.failure is not None and (not pull.pending or pull.age >= PATIENCE):
        return (
            Step(Action.SAY, AttemptState.SAME_FAILURE) if pull.failure in state.failures else None
        )
    # We let the checks end first: a busy base would otherwise start them again and again.
    if pull.merge_by and not has_asked and (not pull.pending or pull.age >= PATIENCE):
        is_clean = pull.merge_by is MergeBy.GIT
        return Step(Action.MERGE) if is_clean else Step(Action.SAY, AttemptState.BEHIND)
    if pull.passed:
        done = AttemptState.GREEN in pull.told
        return (
            Step(Action.WAIT, "its pull request is green")
            if done
            else Step(Action.SAY, AttemptState.GREEN)
        )
    if pull.age >= PATIENCE and AttemptState.PENDING not in pull.told:
        return Step(Action.SAY, AttemptState.PENDING)
    return Step(Action.WAIT, "its pull request's checks have not passed or failed")
