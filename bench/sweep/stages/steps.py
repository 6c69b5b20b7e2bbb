"""The list of stages, and the steps that they share."""

from collections.abc import Callable

from sweep.rig import Rig

Stage = Callable[[Rig], str]
STAGES: dict[str, Stage] = {}
NEED_MEMORY: set[Stage] = set()


def stage(function: Stage) -> Stage:
    STAGES[function.__name__.replace("_", "-")] = function
    return function


def stage_with_memory(function: Stage) -> Stage:
    """For work that a new memory passes over, since it cannot know what came before it."""
    NEED_MEMORY.add(function)
    return stage(function)


def tick(rig: Rig, agent: str) -> str:
    rig.env["TICK_AGENTS"] = agent
    return "tick"


def say(rig: Rig, number: int, words: str) -> str:
    rig.repo.add_comment(number, f"@bot {words}")
    return tick(rig, "mentions")
