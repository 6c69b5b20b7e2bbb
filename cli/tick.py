"""`agent tick`, and a command for each agent."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from agents import AGENTS, DEFAULT_TICK
from agents.custom.agent import CUSTOM
from agents.mentions.slack.agent import SLACK
from cli.options import dry_run_option, repo_option
from cli.runtime import guarded, json_option
from cli.settings import settings_for
from cli.ticking import closing_lines, running, say_closing_line, sum_up
from lib.base.environment import Environment
from lib.base.errors import NeedsPerson, Off
from lib.base.log import Log
from lib.config.settings import Settings
from lib.model.choice import Models
from lib.model.interface import Model
from lib.runner.outcome import Outcome
from lib.runner.tick import Tick
from lib.task.agent import Agent, Options


def _options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option(
            "--retry-parked",
            is_flag=True,
            help="Retry work that was set aside after repeated failures.",
        ),
        dry_run_option,
        repo_option,
    ):
        command = option(command)
    return command


@click.command()
@_options
@guarded
def tick(log: Log, **options: Any) -> int:
    """Run the default agents once, or those in TICK_AGENTS."""
    return _run_command(log, None, **options)


def agent_commands() -> dict[str, click.Command]:
    names = ((name, agent) for agent in AGENTS.values() for name in (agent.name, agent.alias))
    return {name: _agent_command(name, agent) for name, agent in names if name}


def _agent_command(name: str, agent: Agent[Any]) -> click.Command:
    summary = agent.summary if name == agent.name else f"Another name for {agent.name}."

    @click.command(name, help=summary)
    @_options
    @guarded
    def command(log: Log, **options: Any) -> int:
        return _run_command(log, agent, **options)

    if agent.picks:
        said = "Only this one, even if a tick would skip it."
        names, numbers = [f"--{agent.picks}", "only"], click.IntRange(min=1)
        command.params.insert(0, click.Option(names, type=numbers, metavar="NUMBER", help=said))
    if agent.forces:
        command.params.insert(0, click.Option(["--force"], is_flag=True, help=agent.forces))
    if agent.name == CUSTOM.name:
        command.params[:0] = _trial_options()
    return command


def _trial_options() -> list[click.Option]:
    return [
        click.Option(["--name"], default="", metavar="NAME", help="Run this agent now."),
        click.Option(
            ["--pr", "--issue", "only"],
            type=click.IntRange(min=1),
            metavar="NUMBER",
            help="With --name: the pull request or issue to run it on.",
        ),
        click.Option(
            ["--config"],
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            metavar="FILE",
            help="With --name and --dry-run: use this config.yml, and the prompts beside it.",
        ),
    ]


def run_agents(
    agents: Sequence[Agent[Any]],
    settings: Settings,
    model: Model,
    log: Log,
    options: Options,
    optional: Sequence[Agent[Any]] = (),
) -> list[Outcome]:
    tick = Tick(settings, model, log, options, with_slack(agents, settings, options), optional)
    with running([tick], log):
        tick.look()
        return closing_lines(tick, log, options)


def with_slack(
    agents: Sequence[Agent[Any]], settings: Settings, options: Options
) -> list[Agent[Any]]:
    """Slack's commands come first, so that the work which they stop does not begin."""
    return [SLACK, *agents] if settings.slack and not options.is_one_off else [*agents]


def _run_command(
    log: Log,
    agent: Agent[Any] | None,
    repos: tuple[str, ...],
    dry_run: bool,
    retry_parked: bool,
    as_json: bool,
    only: int | None = None,
    force: bool = False,
    name: str = "",
    config: Path | None = None,
) -> int:
    if agent and agent.name == CUSTOM.name and (only or config) and not name:
        raise NeedsPerson("Say which of the repository's agents to run: add --name NAME.")
    if config and not dry_run:
        raise NeedsPerson(
            "Only a committed config.yml may post. Add --dry-run, or leave out --config."
        )
    options = Options(
        dry_run,
        retry_parked,
        only,
        force,
        bool(agent),
        not as_json,
        name=name.strip().lower(),
        config=config,
    )
    try:
        env = Environment({**os.environ, **({"LOOP_REPO": " ".join(repos)} if repos else {})})
        settings = settings_for(repos, agent.variables(env) if agent else {})
    except Off as reason:
        outcomes = [Outcome("", agent.name if agent else "", note=f"off: {reason}")]
        say_closing_line(outcomes[0], log, options)
    else:
        agents = [agent] if agent else tick_agents(settings)
        optional = [] if agent else optional_agents(settings)
        outcomes = run_agents(agents, settings, Models(settings), log, options, optional)
    return sum_up(outcomes, log, options)


def agents_named(names: Sequence[str]) -> list[Agent[Any]]:
    if unknown := [name for name in names if name not in AGENTS]:
        fitting = (name for name, agent in AGENTS.items() if not agent.one_step)
        raise NeedsPerson(
            f"TICK_AGENTS names {', '.join(unknown)}, which is no agent. "
            f"Choose from: {', '.join(fitting)}."
        )
    return [AGENTS[name] for name in names or DEFAULT_TICK]


def tick_agents(settings: Settings) -> list[Agent[Any]]:
    agents = agents_named(settings.tick_agents)
    for name in (agent.name for agent in agents if agent.one_step):
        raise NeedsPerson(
            f"TICK_AGENTS names {name}, which would hold the others up. Take it out, and "
            f"schedule `agent {name}` by itself."
        )
    return agents


def optional_agents(settings: Settings) -> list[Agent[Any]]:
    """Those that a repository may add to its tick. It can add none to the operator's own list."""
    if settings.tick_agents:
        return []
    return [a for a in AGENTS.values() if a.name not in DEFAULT_TICK and not a.operators_only]
