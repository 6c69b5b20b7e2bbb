"""When a repository may be left alone until it changes, and what a tick says of it meanwhile."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from lib.base.errors import Capped
from lib.base.secrets import Secrets
from lib.github.lag import LONGEST_LAG
from lib.memory.looks import LastVisit, RestingTurn
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.runner.outcome import Item, Outcome
from lib.runner.signs import Signs

_ROTATION = timedelta(hours=1)
_SLOWEST_ROTATION = timedelta(hours=12)
"""Each repository is visited for what the quick look cannot show: every hour, or this often when
the quota is short."""


def what_to_remember(
    outcomes: Sequence[Outcome], signs: Signs, started: datetime, secrets: Secrets
) -> LastVisit:
    if not all(map(_is_resting, outcomes)):
        has_work = any(outcome.items for outcome in outcomes)
        return LastVisit(started, started if has_work else signs.changed_at)
    waits = [waiting for outcome in outcomes for waiting in outcome.waiting.values()]
    needed = [started + _SLOWEST_ROTATION, *(time for each in outcomes for time in each.reminders)]
    needed += (waiting.until for waiting in waits if waiting.until)
    # The list of comments may not yet have had the one that changed its thread.
    if (caught_up := signs.changed_at + LONGEST_LAG) > started:
        needed.append(caught_up)
    for_the_model = [waiting for waiting in waits if waiting.calls]
    return LastVisit(
        started,
        signs.changed_at,
        signs.digest,
        min(needed),
        min([started + _ROTATION, *needed]),
        [
            RestingTurn(
                outcome.agent,
                secrets.scrub(outcome.note),
                [(item.subject, item.status, secrets.scrub(item.note)) for item in outcome.items],
                bool(outcome.reminders),
            )
            for outcome in outcomes
        ],
        min((waiting.urgency for waiting in for_the_model), default=None),
        min((waiting.since for waiting in for_the_model), default=None),
        {waiting.for_stranger for waiting in for_the_model} == {True},
    )


def as_last_time(repo: str, last: LastVisit, budget: Budget, memory: Memory) -> list[Outcome]:
    """The outcomes that a visit would have had."""
    # Another cap may be the one that is reached by now.
    cap = budget.lasting_refusal(memory, False, [("", 0)]) if last.urgency is not None else None
    outcomes = []
    for turn in last.turns:
        outcome = Outcome(repo, turn.agent, note=turn.note, is_repeated=True)
        for subject, status, note in turn.items:
            if isinstance(cap, Capped) and note.startswith("the cap "):
                outcome.met(cap)
                outcome.items.append(Item(subject, status, str(cap)))
            else:
                outcome.items.append(Item(subject, status, note))
        outcomes.append(outcome)
    return outcomes


def unshown_work(outcomes: Sequence[Outcome], last: LastVisit, signs: Signs) -> list[str]:
    """Name the work that was there when the quick look showed no change.

    An agent that asked for the visit, or whose work was waiting, is expected to find some.
    """
    if last.active_at + LONGEST_LAG > last.at:  # a list may have shown a comment late
        return []
    expected = {turn.agent for turn in last.turns if turn.has_reminders or turn.items}
    return [
        f"{outcome.agent} {subject}"
        for outcome in outcomes
        if outcome.agent not in expected
        for subject, time in outcome.arose_at.items()
        if time < signs.read_at
    ]


def _is_resting(outcome: Outcome) -> bool:
    """Whether another visit would end in the same way, as long as nothing changes."""
    if outcome.exit_code or outcome.usage.calls or (outcome.note and not outcome.is_off):
        return False
    return all(
        item.status == "parked"
        or ((waiting := outcome.waiting.get(item.subject)) is not None and waiting.is_restful)
        for item in outcome.items
    )
