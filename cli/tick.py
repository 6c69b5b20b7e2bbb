"""`agent tick`, and a command for each agent."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from agents import AGENTS
from cli.runtime import guarded, json_option, settings_from
from lib.errors import NeedsPerson
from lib.harness.agent import Agent
from lib.harness.outcome import Outcome
from lib.harness.tick import Tick
from lib.harness.turn import Options
from lib.log import Log
from lib.model.claude import ClaudeCode
from lib.model.interface import Model
from lib.settings import Settings


def _options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--retry-parked", is_flag=True, help="Try parked subjects again."),
        click.option(
            "--dry-run", is_flag=True, help="Ask the model, print the posts, change nothing."
        ),
        click.option(
            "--repo", "repos", multiple=True, metavar="OWNER/NAME", help="In place of REPO."
        ),
    ):
        command = option(command)
    return command


@click.command()
@_options
@guarded
def tick(log: Log, **options: Any) -> int:
    """Run each of TICK_AGENTS once, in order."""
    return _run(log, None, **options)


def agent_command(agent: Agent[Any]) -> click.Command:
    @click.command(agent.name, help=agent.summary)
    @click.option(
        f"--{agent.picks}",
        "only",
        type=click.IntRange(min=1),
        metavar="NUMBER",
        help="Only this one, even if a tick would pass it over.",
    )
    @_options
    @guarded
    def command(log: Log, **options: Any) -> int:
        return _run(log, agent, **options)

    return command


def run_agents(
    agents: Sequence[Agent[Any]], settings: Settings, model: Model, log: Log, options: Options
) -> list[Outcome]:
    outcomes = []
    for outcome in Tick(settings, model, log, options).run(agents):
        say = log.about(outcome.repo, outcome.agent)
        (say.result if options.prints_results else say.info)(outcome.closing_line())
        outcomes.append(outcome)
    return outcomes


def _run(
    log: Log,
    agent: Agent[Any] | None,
    repos: tuple[str, ...],
    dry_run: bool,
    retry_parked: bool,
    as_json: bool,
    only: int | None = None,
) -> int:
    settings = settings_from({**os.environ, **({"REPO": " ".join(repos)} if repos else {})})
    agents = [agent] if agent else _named(settings.tick_agents)
    options = Options(dry_run, retry_parked, only, prints_results=not as_json)
    outcomes = run_agents(agents, settings, ClaudeCode(settings), log, options)
    code = max(outcome.exit_code for outcome in outcomes)
    if as_json:
        log.data({"exit_code": code, "dry_run": dry_run, "agents": [o.as_data() for o in outcomes]})
    return code


def _named(names: list[str]) -> list[Agent[Any]]:
    if unknown := [name for name in names if name not in AGENTS]:
        raise NeedsPerson(
            f"TICK_AGENTS names {', '.join(unknown)}, which is no agent. "
            f"Choose from: {', '.join(AGENTS)}."
        )
    return [AGENTS[name] for name in names or AGENTS]
