"""Which model answers for whom, and the limits on its calls."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lib.base.environment import Environment
from lib.base.errors import NeedsPerson
from lib.config.claude_access import ClaudeAccess
from lib.config.endpoint import PREFIX, EndpointSettings

DEFAULT_MODEL = "claude-sonnet-5-5"
CHECKER = "checker"


@dataclass(frozen=True)
class ModelRole:
    """Someone who asks a model: an agent, or the checker of changes."""

    name: str
    variable: str
    """The variable with which the operator chooses its model."""
    default: str = DEFAULT_MODEL
    alias: str = ""
    """The agent's other name, which has a variable too."""

    def variable_in(self, env: Environment) -> str:
        """The variable that the operator uses. If both are set, it is the agent's own."""
        has_other = self.alias and env.text(model_variable(self.alias))
        is_other = has_other and not env.text(self.variable)
        return model_variable(self.alias) if is_other else self.variable


def model_variable(agent: str) -> str:
    return f"{agent.upper().replace('-', '_')}_MODEL"


def own_names(names: Iterable[str], roles: Iterable[ModelRole]) -> list[str]:
    """Put each agent's own name in place of its alias. One that is named twice is there once."""
    own = {role.alias: role.name for role in roles if role.alias}
    return list(dict.fromkeys(own.get(name, name) for name in names))


@dataclass(frozen=True)
class ModelSettings:
    names: dict[str, str]
    """The model of each agent, and of the checker if there is one."""
    variables: dict[str, str]
    """The variable that chooses each of those."""
    endpoint: EndpointSettings
    claude_bin: str
    timeout: int
    calls_per_tick: int
    calls_per_day: int
    usd_per_day: float | None
    concurrent_calls: int
    claude: ClaudeAccess

    def one_call(self, role: str) -> list[tuple[str, int]]:
        """The model and the time limit of a call that only reads."""
        return [(self.names[role], self.timeout)]

    def calls_of_an_edit(self, role: str, seconds: int = 0) -> list[tuple[str, int]]:
        """The model and the time limit of the call that edits, and of the checker's after it."""
        checking = self.one_call(CHECKER) if CHECKER in self.names else []
        return [(self.names[role], seconds or self.timeout), *checking]

    @classmethod
    def read(cls, env: Environment, agents: Iterable[ModelRole]) -> "ModelSettings":
        checker = ModelRole(CHECKER, "CHECKER_MODEL")
        roles = [*agents, checker] if env.text(checker.variable) else [*agents]
        claude, endpoint = ClaudeAccess.read(env), EndpointSettings.read(env)
        names = {role.name: _model_name(env, role, claude, endpoint) for role in roles}
        if endpoint.url and not any(name.startswith(PREFIX) for name in names.values()):
            raise NeedsPerson(
                "LLM_BASE_URL is set, and no agent would use it. Set LLM_MODEL for all of them, or "
                "one agent's model to openai/<name>."
            )
        return cls(
            names=names,
            variables={role.name: role.variable_in(env) for role in roles},
            endpoint=endpoint,
            claude_bin=env.text("CLAUDE_BIN"),
            timeout=env.number("MODEL_TIMEOUT", 600, 3600),
            calls_per_tick=env.number("MAX_CALLS_PER_TICK", 10, 1000, least=0),
            calls_per_day=env.number("MAX_CALLS_PER_DAY", 200, 10_000, least=0),
            usd_per_day=env.dollars("MAX_USD_PER_DAY", "for a day, like 25 or 7.50"),
            concurrent_calls=env.number("CONCURRENT_CALLS", 1, 32),
            claude=claude,
        )


def _model_name(
    env: Environment, role: ModelRole, claude: ClaudeAccess, endpoint: EndpointSettings
) -> str:
    variable = role.variable_in(env)
    usual = claude.in_place_of(role.default)
    name = env.text(variable, PREFIX + endpoint.model if endpoint.model else usual)
    if name.lower().startswith(PREFIX) and name[len(PREFIX) :]:
        if not endpoint.url:
            wanting = variable if env.text(variable) else "LLM_MODEL"
            raise NeedsPerson(f"{wanting} needs an endpoint. Set LLM_BASE_URL, or unset it.")
        return PREFIX + name[len(PREFIX) :]
    if endpoint.model and not re.search(r"(?i)claude|^(sonnet|haiku|opus|fable|arn:aws)", name):
        # That name would be asked through Claude Code, which would send out code that the operator
        # may mean to keep on their own servers.
        raise NeedsPerson(f"{variable} is {name!r}. For the endpoint's, write {PREFIX}{name}.")
    if not re.fullmatch(r"\w\S*", name) or name.lower() == PREFIX:
        raise NeedsPerson(f"{variable} is {name!r}. Set it to a model's id, like {DEFAULT_MODEL}.")
    return name
