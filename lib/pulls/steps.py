"""The next step for one issue, from its state and a policy. Nothing is read or written here."""

from dataclasses import dataclass
from datetime import timedelta

from lib.config.policy import Policy

QUIET = timedelta(seconds=90)
PATIENCE = timedelta(hours=2)
_GOES_ON = ("pushed", "green", "pending", "returned", "objected", "interrupted")
LOOP_RETRIES = ("refused", "unchanged", "failed", "unchecked")


@dataclass(frozen=True)
class PullState:
    state: str
    """`open`, `closed` or `merged`."""
    ours: bool = True
    """Every commit on the branch is."""
    conflicts: bool = False
    failure: str | None = None
    """The fingerprint of the failed runs on its head; empty if their logs are missing."""
    passed: bool = False
    pending: bool = False
    """A run has yet to end."""
    age: timedelta = timedelta()
    """Of its head."""
    review_age: timedelta | None = None
    """Since the last word of a review that no attempt has read."""
    told: frozenset[str] = frozenset()
    """The states that were announced for this head."""


@dataclass(frozen=True)
class RoundState:
    """A round runs from the go label to an ending, and has a budget of its own."""

    open: bool = True
    active: bool = True
    """It has the go label or the working label."""
    not_allowed: str = ""
    """Why this round may not start or go on."""
    stopped: bool = False
    edited: bool = False
    """By an untrusted person, after the go."""
    last: str = ""
    """The state in this round's last note."""
    answered: bool = False
    attempts: int = 0
    failures: frozenset[str] = frozenset()
    """Those that this round has already repaired."""
    attempts_today: int = 0
    pull: PullState | None = None


@dataclass(frozen=True)
class Step:
    action: str
    """`attempt`, `say` (a state), `tidy` (labels), `wait` or `capped` (a reason), or `rest`."""
    detail: str = ""


def is_ending(state: str, policy: Policy) -> bool:
    return state not in (*_GOES_ON, *(LOOP_RETRIES if policy.strict else ()))


def next_step(state: RoundState, policy: Policy) -> Step:
    pull, last = state.pull, state.last
    resumed = last == "asked" and state.answered
    if last == "charged":
        return Step("say", "died")
    if last and is_ending(last, policy) and not (resumed and state.open):
        return Step("tidy" if state.active else "rest", last)
    if not state.active and not resumed:
        return Step("rest")
    if pull and pull.state != "open":
        return Step("say", pull.state)
    if not state.open:
        return Step("tidy", "merged") if last else Step("rest")
    if state.not_allowed:
        return Step("wait", state.not_allowed)
    if state.stopped:
        return Step("say", "stopped")
    if pull and (step := _follow(pull, state, resumed)):
        return step
    if state.attempts >= policy.attempts:
        return Step("say", "spent")
    if state.edited:
        return Step("say", "edited")
    if state.attempts_today >= policy.per_day:
        return Step("capped", f"today's {policy.per_day} attempts are used (UTC)")
    return Step("attempt")


def _follow(pull: PullState, state: RoundState, resumed: bool) -> Step | None:
    """None if the pull request needs another attempt."""
    if not pull.ours:
        return Step("say", "theirs")
    if pull.conflicts:
        return Step("say", "conflict")
    if pull.review_age is not None:
        return Step("wait", "a review is still being written") if pull.review_age < QUIET else None
    if resumed:
        return None
    if pull.failure is not None and (not pull.pending or pull.age >= PATIENCE):
        return Step("say", "same failure") if pull.failure in state.failures else None
    if pull.passed:
        done = "green" in pull.told
        return Step("wait", "its pull request is green") if done else Step("say", "green")
    if pull.age >= PATIENCE and "pending" not in pull.told:
        return Step("say", "pending")
    return Step("wait", "its pull request's checks have not passed or failed")
