"""The entry point: the list of commands."""

import click

from agents import AGENTS
from cli.demo import demo
from cli.local import diagnose, review
from cli.tick import agent_command, tick


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tick-agents", prog_name="agent")
def main() -> None:
    """Small scheduled agents that look after a GitHub repository.

    Settings are environment variables: see docs/settings.md. Start with `agent demo`.

    \b
    Exit codes:
      0  done, or nothing to do
      1  trying again may help
      2  a person must change something; the message says what
    """


for command in (tick, *map(agent_command, AGENTS.values()), diagnose, review, demo):
    main.add_command(command)
