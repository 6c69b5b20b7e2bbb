"""Whether each of a repository's own agents can run."""

import re
from collections.abc import Callable, Iterator

from agents.custom.agent import NAME
from agents.custom.prompt import NoPrompt
from lib.base.check_lines import CheckLine, ok, problem
from lib.base.clock import now, stamp
from lib.base.conversion import from_plain
from lib.config.config_file import ConfigFile
from lib.config.repository import CustomAgent, Trigger
from lib.config.schedule import Schedule
from lib.config.settings import Settings
from lib.github.tokens import Access

_WRITES = {"comment": "a comment", "issue": "an issue", "pull_request": "a pull request"}
_LIKE_A_PATH = re.compile(r"[^\s/]*/[!-~]+|[\w-]+\.[a-z]+|\S+ \S+\.(md|txt)", re.ASCII)


def agents_in(file: ConfigFile) -> dict[str, CustomAgent]:
    return from_plain(file.values.get(NAME, {}), dict[str, CustomAgent])


def agent_lines(file: ConfigFile, read_prompt: Callable[[str], object]) -> Iterator[CheckLine]:
    """What the files alone show. `read_prompt` takes a path from the config's folder."""
    for name, agent in agents_in(file).items():
        title = f"{NAME} {name}"
        try:
            if agent.prompt_file:
                read_prompt(agent.prompt_file)
        except NoPrompt as fault:
            yield problem(title, str(fault))
            continue
        needs = "" if agent.when.command else ". It needs memory"
        yield ok(title, f"writes {_WRITES[agent.output]} {_in_words(agent.when)}{needs}")
        if not agent.prompt_file and _LIKE_A_PATH.fullmatch(agent.prompt):
            said = "The name of a prompt's file ends in .md or .txt, and has no spaces."
            yield ok(title, f"warning: the model gets only the words {agent.prompt!r}. {said}")
        if agent.when.schedule and Schedule(agent.when.schedule).is_slowed:
            yield ok(title, "warning: a schedule fires hourly at most, at its first minute.")
        if agent.edits and "diff" in file.values[NAME][name].get("reads", ()):
            yield ok(title, "warning: it changes code, so it reads the default branch and no diff.")


def obstacle_lines(
    file: ConfigFile, settings: Settings, access: Access, has_memory: bool, has_issues: bool
) -> Iterator[CheckLine]:
    """What, in the operator's settings, keeps an agent from running."""
    agents = agents_in(file)
    if agents and settings.tick_agents and NAME not in settings.tick_agents:
        said = f"TICK_AGENTS leaves out {NAME}, so a tick runs none of {', '.join(agents)}."
        yield ok(NAME, f"warning: {said} Add it, or schedule `agent {NAME}` by itself.")
    for name, agent in agents.items():
        title, faults = f"{NAME} {name}", []
        if not agent.when.command and not has_memory:
            faults.append("Only a command works without memory. Set AGENTS_DB_URL.")
        if agent.when.command and not settings.mention_name and not settings.github.app_id:
            faults.append("A token has no name to give a command to. Set MENTION_NAME.")
        if agent.output == "issue" and not has_issues:
            faults.append("Issues are disabled. Turn them on in the repository's settings.")
        faults += (
            f"It needs {permission}: write. Grant that."
            for permission in _needed(agent)
            if not access.allows(permission, "write")
        )
        yield from (problem(title, fault) for fault in faults)


def _needed(agent: CustomAgent) -> list[str]:
    if agent.edits:
        return ["contents", "pull_requests"]
    on_pulls = agent.output == "comment" and agent.when.pull_request is not None
    return ["pull_requests" if on_pulls else "issues"]


def _in_words(when: Trigger) -> str:
    if when.schedule:
        return f"on a schedule, next at {stamp(Schedule(when.schedule).next(now()))}"
    if when.pull_request is not None:
        return f"when a pull request touches {', '.join(when.pull_request) or 'any file'}"
    if when.label:
        return f"when a trusted person adds the label {when.label}"
    return f"on the command {when.command}" if when.command else "when an issue is opened"
