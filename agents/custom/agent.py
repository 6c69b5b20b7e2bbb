"""Find the work of a repository's own agents. Where there are none, nothing more is loaded."""

from typing import Any

from lib.base.subject import Subject
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "custom"
STARTS = Subject("starts")
"""Its version in memory says since when each agent's trigger counts."""


def find(repo: Repo, search: Search) -> list[Work[Any]]:
    if not repo.config.custom and not search.options.name:
        known = search.memory.recall([STARTS]).get(STARTS)
        if known and known.version:  # an agent that comes back must not catch up
            search.memory.settle(STARTS, "")
        return []
    from agents.custom import by_hand, triggers  # noqa: PLC0415 - most repositories have none

    return (by_hand.find if search.options.name else triggers.find)(repo, search)


def proposing_agents(repo: Repo) -> list[str]:
    """The names of those that open pull requests."""
    return [name for name, agent in repo.config.custom.items() if agent.edits]


CUSTOM = Agent(
    NAME,
    "Run the agents that a repository's config.yml describes.",
    find,
    "agents.custom.work:run",
    reads=(),
    may_write=("issues", "pull_requests"),
    catches_up=True,
    operators_only=True,
    replay_values="agents.custom.prompt:replay_values",
)
