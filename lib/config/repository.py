"""How the agents work in one repository: the operator's settings, with its config.yml on top.

To add a key, add a field here and an entry of the same name to rules/config.schema.json.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from lib.base.conversion import from_plain
from lib.base.environment import logins
from lib.config.config_file import ConfigFile
from lib.config.rules import REPO_FOLDER
from lib.config.settings import Settings


@dataclass(frozen=True)
class DeployConfig:
    workflows: tuple[str, ...] | None = None
    """None if nobody named any. Then it is the one called deploy, which need not exist."""
    group: bool = False
    """An outage has one issue."""
    close_on_pass: bool = False
    rerun: bool = False
    fix: bool = True


@dataclass(frozen=True)
class CiConfig:
    rerun_flaky: bool = False


@dataclass(frozen=True)
class ChangesConfig:
    sign_off: bool = False
    lock: str = ""
    setup: str = ""
    format: str = ""
    test: str = ""

    @property
    def commands(self) -> dict[str, str]:
        """The lines for `sh -c` that are set, by name and in the order in which they run."""
        lines = {"lock": self.lock, "setup": self.setup, "format": self.format, "test": self.test}
        return {name: line.strip() for name, line in lines.items() if line.strip()}


@dataclass(frozen=True)
class SkipConfig:
    labels: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()

    def covers(self, author: str, labels: tuple[str, ...]) -> bool:
        """Whether a pull request is skipped.

        People name a bot as `renovate[bot]`, as `renovate`, or like `gh` as `app/renovate`.
        `*[bot]` is every bot.
        """
        author = author.lower()
        bare = author.removesuffix("[bot]")
        names = {author, bare, f"app/{bare}", "*[bot]"} if bare != author else {author}
        has_label = any(label.lower() in labels for label in self.labels)
        return has_label or bool(names & logins(" ".join(self.authors)))


@dataclass(frozen=True)
class ReviewConfig:
    when: Literal["push", "open", "request"] = "push"
    skip: SkipConfig = SkipConfig()
    min_severity: Literal["low", "medium", "high"] = "low"
    block: Literal["low", "medium", "high"] | None = None
    """An open finding of this severity or more fails the check run. With None, nothing does."""
    paths: dict[str, str] = field(default_factory=dict)
    """Guidance by the .gitignore pattern of the files that it is for."""


@dataclass(frozen=True)
class Trigger:
    """Exactly one field is set."""

    command: str = ""
    schedule: str = ""
    pull_request: tuple[str, ...] | None = None
    issue: str = ""
    label: str = ""


@dataclass(frozen=True)
class CustomAgent:
    """An agent that the repository has described in its config.yml."""

    when: Trigger
    prompt: str
    description: str = ""
    reads: tuple[str, ...] = ("tree", "diff", "thread")
    since: Literal["", "tag", "run"] = ""
    writes: Literal["", "comment", "issue", "pull_request"] = ""

    @property
    def output(self) -> str:
        return self.writes or ("issue" if self.when.schedule else "comment")

    @property
    def edits(self) -> bool:
        return self.writes == "pull_request"

    @property
    def prompt_file(self) -> str:
        """Its path from the folder of config.yml. Empty if the prompt is written inline."""
        is_a_path = re.fullmatch(r"\S+\.(md|txt)", self.prompt, re.IGNORECASE)
        return self.prompt.removeprefix("./").removeprefix(f"{REPO_FOLDER}/") if is_a_path else ""


@dataclass(frozen=True)
class RepoConfig:
    agents: tuple[str, ...] | None = None
    """None leaves the choice to the operator."""
    deploy: DeployConfig = DeployConfig()
    ci: CiConfig = CiConfig()
    changes: ChangesConfig = ChangesConfig()
    review: ReviewConfig = field(default_factory=ReviewConfig)
    custom: dict[str, CustomAgent] = field(default_factory=dict)
    file: ConfigFile = field(default_factory=ConfigFile)
    """What the repository itself said."""
    groups_repeats: bool = False
    """GROUP_FAILURES=1: a failure joins an open issue that has its fingerprint."""

    @classmethod
    def from_settings(cls, settings: Settings, file: ConfigFile | None = None) -> Self:
        """The file outranks a variable, but cannot turn on what the operator set to off."""
        file = file or ConfigFile()
        file.check()
        workflows = settings.deploy_workflows.strip(", ")
        variables = {
            "deploy": {"workflows": [workflows] if workflows else None},
            "review": {"when": settings.review_on},
        }
        off = {"deploy": dict.fromkeys(turned_off(settings), False)}
        values = _overlaid(_overlaid(variables, file.values), off)
        groups_repeats = bool(settings.group_failures) and "group" not in values["deploy"]
        return replace(from_plain(values, cls), file=file, groups_repeats=groups_repeats)

    def allows(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    @property
    def commands(self) -> dict[str, str]:
        """The commands of the repository's own agents, each with its agent's name."""
        return {each.when.command: name for name, each in self.custom.items() if each.when.command}

    @property
    def names_workflows(self) -> bool:
        """Whether the file names the deploys, in place of DEPLOY_WORKFLOWS."""
        return "workflows" in self.file.values.get("deploy", {})


def turned_off(settings: Settings) -> dict[str, str]:
    """The keys under `deploy` that the operator has set to off, each with its variable."""
    switches = {
        "fix": ("FIX_PRS", settings.work.fix_prs),
        "group": ("GROUP_FAILURES", settings.group_failures),
    }
    return {key: variable for key, (variable, value) in switches.items() if value is False}


def _overlaid(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    return below | {
        key: _overlaid(below.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in above.items()
    }
