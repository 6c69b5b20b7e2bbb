"""Options that several commands share."""

import click

from agents import ALIASES, model_roles

repo_option = click.option(
    "--repo", "repos", multiple=True, metavar="OWNER/NAME", help="In place of REPO."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Print what would be done, and change nothing."
)
agent_option = click.option(
    "--agent",
    type=click.Choice([*(role.name for role in model_roles()), *ALIASES], case_sensitive=False),
    callback=lambda context, option, value: ALIASES.get(value, value or ""),
    metavar="NAME",
    help="This agent alone.",
)
