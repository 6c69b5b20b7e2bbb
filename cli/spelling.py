"""Find variables that are nearly the name of a setting, and so have no effect."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches

from agents import AGENTS, WITH_A_MODEL
from lib.environment import Environment
from lib.errors import NeedsPerson, Off
from lib.operating.lines import Line, problem
from lib.own_secrets import own_secrets
from lib.settings import read_settings


class _Recording(Environment):
    def __init__(self) -> None:
        super().__init__({})
        self.asked: set[str] = set()

    def text(self, name: str, default: str = "") -> str:
        self.asked.add(name.upper())
        return default


def setting_names() -> set[str]:
    """By running the code that reads them, so that no list can go stale."""
    env = _Recording()
    read_settings(env, WITH_A_MODEL)
    own_secrets(env)
    for agent in AGENTS.values():
        with suppress(NeedsPerson, Off):
            agent.variables(env)
    return env.asked


def misspelt(names: Iterable[str]) -> Iterator[Line]:
    known = setting_names() | {"GITHUB_ACTION"}  # a runner sets it beside GITHUB_ACTIONS
    for name in sorted(name for name in names if name.upper() not in known):
        for meant in get_close_matches(name.upper(), known, 1, cutoff=0.9):
            yield problem("settings", f"{name} is no setting. Rename it to {meant}, or unset it.")
