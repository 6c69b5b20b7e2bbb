"""Find variables that are nearly the name of a setting, and so have no effect."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches

from agents import AGENTS, model_roles
from lib.base.check_lines import CheckLine, problem
from lib.base.environment import Environment
from lib.base.errors import NeedsPerson, Off
from lib.config.own_secrets import own_secrets
from lib.config.settings import read_settings

# Other programs own these families of names, and add to them all the time.
_FAMILIES_OF_OTHERS = re.compile(
    r"(ACTIONS|ANTHROPIC|AWS|AZURE|CI|CLAUDE|CLOUD|CLOUDSDK|CURL|GCLOUD|GH|GHE|GIT|GITEA|GITHUB"
    r"|GITLAB|GOOGLE|INPUT|KUBERNETES|LITELLM|NODE|OLLAMA|OPENAI|REQUESTS|RUNNER|SSL|VERTEX|VLLM)_"
    r"|PG|.*(_PROXY|PATH)$"
)
# These begin like another program's, and are ours.
_OURS_ALL_THE_SAME = ("GH_APP_", "GITHUB_WRITE_", "CLAUDE_CODE_USE_")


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
    read_settings(env, model_roles())
    own_secrets(env)
    for agent in AGENTS.values():
        with suppress(NeedsPerson, Off):
            agent.variables(env)
    return env.asked


def misspelt(names: Iterable[str]) -> Iterator[CheckLine]:
    """A name that may be another program's is left alone, since the user could not rename it."""
    known = setting_names()
    for name in sorted(name for name in names if name.upper() not in known):
        for meant in get_close_matches(name.upper(), known, 1, cutoff=0.9):
            if _is_a_slip(name.upper(), meant):
                fix = f"Rename it to {meant}, or unset it."
                yield problem("settings", f"{name} is not a setting. {fix}")


def _is_a_slip(name: str, meant: str) -> bool:
    if name.replace("_", "") == meant.replace("_", ""):
        return True
    if _FAMILIES_OF_OTHERS.match(name) and not name.startswith(_OURS_ALL_THE_SAME):
        return False
    # A whole word more makes another name, as in MODEL_TIMEOUT_MS or MY_HEALTH_CONFIGMAP.
    return f"_{meant}_" not in f"_{name}_"
