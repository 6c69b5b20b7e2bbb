"""What the schema alone cannot say about a repository's own agents."""

from collections.abc import Callable, Iterator
from typing import Any

from lib.base.clock import now
from lib.base.conversion import from_plain
from lib.config.repository import CustomAgent


def is_schedule(text: str) -> bool:
    from cronsim import CronSimError  # noqa: PLC0415 - most repositories have no schedule

    from lib.config.schedule import Schedule  # noqa: PLC0415

    try:
        schedule = Schedule(text)
        return schedule.last(now()) < schedule.next(now())
    except (ValueError, CronSimError, StopIteration):
        return False


def _agent_can_work(values: dict[str, Any]) -> Iterator[str]:
    agent = from_plain(values, CustomAgent)
    if agent.when.schedule and agent.output == "comment":
        yield "has a schedule, so it has no thread to comment on. Write writes: issue."
    if agent.prompt_file and {"", ".", ".."} & {*agent.prompt_file.split("/")}:
        yield "has its prompt in another folder. Put the file beside this one, or below it."


def _commands_differ(agents: dict[str, Any]) -> Iterator[str]:
    taken: dict[str, str] = {}
    for name, agent in agents.items():
        if (command := agent["when"].get("command")) and taken.setdefault(command, name) != name:
            yield f"gives the command {command} to {taken[command]} and to {name}. Change one."


RULES: dict[str, Callable[[dict[str, Any]], Iterator[str]]] = {
    "agent can work": _agent_can_work,
    "commands differ": _commands_differ,
}
"""By the name that the keyword `rule` has in the schema. Each yields faults, with their fixes."""
