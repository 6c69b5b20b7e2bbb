"""The entry point: the list of commands."""

from importlib import import_module

import click

from cli.env_file import env_file_option

# The module of each command. Only the one that is run is imported.
_RUN = {"tick": "tick", "watch": "watch"}
_OPERATE = {
    "setup": "setup.command",
    "check": "check.command",
    "status": "status.command",
    "scorecard": "scorecard",
}
_LEARN = {"lessons": "lessons", "history": "history", "replay": "replay"}
_LOCAL = {"demo": "demo", "diagnose": "local", "review": "local", "excerpt": "excerpt"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _groups().values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module := (_RUN | _OPERATE | _LEARN | _LOCAL).get(cmd_name):
            return _with_env_file(getattr(import_module(f"cli.{module}"), cmd_name))
        command = _agent_commands().get(cmd_name)
        return _with_env_file(command) if command else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _groups().items():
            commands = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl([(n, c.get_short_help_str(100)) for n, c in commands if c])


def _agent_commands() -> dict[str, click.Command]:
    return dict(import_module("cli.tick").agent_commands())


def _groups() -> dict[str, list[str]]:
    return {
        "Run": [*_RUN],
        "Set up and look after": [*_OPERATE],
        "Run one agent": [*_agent_commands()],
        "Learn": [*_LEARN],
        "Without GitHub": [*_LOCAL],
    }


def _with_env_file(command: click.Command) -> click.Command:
    if isinstance(command, click.Group):
        for each in command.commands.values():
            _with_env_file(each)
    has_it = any(option.name == "env_file" for option in command.params)
    return command if has_it else env_file_option(command)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tick-agents", prog_name="agent")
@env_file_option
def main() -> None:
    """Small scheduled agents that look after a GitHub repository.

    Settings are environment variables: see docs/settings.md. Start with `agent demo`.

    \b
    Exit codes:
      0  done, or nothing to do
      1  trying again may help
      2  a person must change something; the message says what
    """
