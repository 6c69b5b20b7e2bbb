"""Whether a repository ended as it does with no fault, or in a person's hands."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from lib.editing.states import WORDING, AttemptState
from sweep.model import EDIT
from sweep.state import Fact, Facts

SAME, HANDED, WRONG = "same", "handed to a person", "wrong"
_BLOCKED = {
    "issue-worker": "agent-blocked",
    "loop": "loop/blocked",
    "gramatico-loop": "status/bloqueado",
}
_STEERING = ("agent-ready", "agent-working", "loop/ready", "loop/pronto")
_DIED = WORDING[AttemptState.DIED].notice
_MOVED_BY_A_CHANGE = ("branch", "pull", "draft")


@dataclass(frozen=True)
class Ending:
    facts: Facts
    calls: Counter[str]


def judge(
    start: Facts, struck: Facts, end: Ending, clean: Ending, remembers: bool
) -> tuple[str, list[str]]:
    """`struck` is what the run with the fault left. Returns the verdict and what is wrong."""
    extra, missing = end.facts - clean.facts, clean.facts - end.facts
    faults = list(_overspent(end.calls, clean.calls, remembers))
    died = next((fact for fact in extra if _state(fact) == "died"), None)
    if died and remembers and end.calls[EDIT]:
        faults.append("an edit that was paid for is lost, though there is a memory")
    if died and any(_state(fact) == "charged" for fact in struck - start):
        expected = _handed_over(died, start, struck, clean.facts)
        expected = _told_in_slack(expected, start, extra)
        extra, missing = end.facts - expected, expected - end.facts
    faults += [f"extra {fact}" for fact in extra] + [f"missing {fact}" for fact in missing]
    return WRONG if faults else HANDED if died else SAME, faults


def _handed_over(died: Fact, start: Facts, struck: Facts, clean: Facts) -> Facts:
    """One note says so. The change gets no further than it was, and all else is as it should be."""
    new = clean - start
    # A pull request that the change was to replace must be closed all the same.
    closed = {f.place for f in new if f.kind == "pull" and f.text.startswith("closed")}
    moved = {f for f in start + clean if f.kind in _MOVED_BY_A_CHANGE and f.place not in closed}
    change = Counter(f for f in new if f.kind == "commit" or f in moved)
    outcome = Counter(fact for fact in new if _state(fact) in ("pushed", "retitled"))
    expected = clean - outcome - (change - struck) + Counter([died])
    expected += Counter(f for f in (start - clean) & struck if f in moved)
    if blocked := _BLOCKED.get(died.marker["agent"]):
        expected -= Counter(Fact("label", died.place, name) for name in _STEERING)
        expected[Fact("label", died.place, blocked)] = 1
    return expected


def _told_in_slack(expected: Facts, start: Facts, extra: Facts) -> Facts:
    """The last message of a run with no fault tells the outcome. This one must say that it died."""
    new = [fact for fact in expected - start if fact.kind == "slack"]
    if not new:
        return expected
    told = [fact for fact in extra if fact.place == new[-1].place and _DIED in fact.text]
    return expected - Counter(new[-1:]) + Counter(told or [new[-1]._replace(text=_DIED)])


def _overspent(calls: Counter[str], clean: Counter[str], remembers: bool) -> Iterator[str]:
    """An edit is never paid for twice. With no memory, a report that was lost may be, once."""
    for kind, count in calls.items():
        if count > (most := clean[kind] * (1 if remembers or kind == EDIT else 2)):
            yield f"{count} model calls for {kind}, where {most} may be made"


def _state(fact: Fact) -> str:
    return str(fact.marker.get("state", "")) if fact.kind in ("comment", "inline") else ""
