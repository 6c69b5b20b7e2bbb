"""What the status says of each agent's last turn, as memory recorded it."""

from collections.abc import Iterator, Sequence

from cli.status.entries import QueueEntry
from lib.github.records import Json
from lib.memory.runs import LastTurn


def turn_rows(agents: Sequence[str], turns: Sequence[LastTurn]) -> list[Json]:
    last = {turn.agent: turn for turn in turns}
    fields = ("ended_at", "exit_code", "summary")
    return [
        {"agent": name, **{key: getattr(last.get(name), key, None) for key in fields}}
        for name in dict.fromkeys([*agents, *sorted(last)])
    ]


def left_over(turn: LastTurn, live: Sequence[str], issue: int | None) -> Iterator[QueueEntry]:
    """Yield the work that an agent's last turn left unfinished.

    For a worker we yield only failures, since we read the rest from GitHub, which does not show
    failures.
    """
    if issue and turn.agent not in live:
        return
    for item in turn.unfinished:
        is_asked = not issue or item["subject"] == f"issue/{issue}"
        if is_asked and (turn.agent not in live or item["status"] == "failed"):
            status = "blocked" if item["status"] == "parked" else item["status"]
            yield QueueEntry(turn.agent, item["subject"], status, item["note"], live=False)
    yield from failure_of(turn)


def failure_of(turn: LastTurn) -> Iterator[QueueEntry]:
    """Yield the failure of a turn as a whole, which no one subject caused."""
    if turn.exit_code and all(item["status"] != "failed" for item in turn.unfinished):
        yield QueueEntry(turn.agent, "", "failed", turn.summary, live=False)
