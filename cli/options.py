"""Options that several commands share."""

import click

from agents import ALIASES

repo_option = click.option(
    "--repo",
    "repos",
    multiple=True,
    metavar="OWNER/NAME",
    help="The repository to work on, in place of REPO.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Print what would be done, and change nothing."
)
agent_option = click.option(
    "--agent",
    default="",
    callback=lambda context, option, value: ALIASES.get(value.lower(), value.lower()),
    metavar="NAME",
    help="This agent alone: a built-in one, or one of the repository's own.",
)
