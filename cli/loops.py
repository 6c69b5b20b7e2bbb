"""The loops that the settings let in, for the commands that look at every agent."""

from collections.abc import Mapping
from typing import Any

from cli.settings import settings_from
from cli.status.workers import Worker
from lib.base.environment import Environment
from lib.base.errors import Off
from lib.config.settings import repo_names
from lib.task.agent import Agent

LOOPS = ("loop", "gramatico-loop")


def loop_worker(agent: Agent[Any], variables: Mapping[str, str]) -> Worker | None:
    """The loop with the settings that its own command would give it, or None if it is off."""
    env = Environment(variables)
    if not env.text("LOOP_REPO"):
        return None
    try:
        settings = settings_from({**variables, **agent.variables(env)})
    except Off:
        return None
    repo_names(settings.repos)
    return Worker(agent, settings.work.loop, settings)
