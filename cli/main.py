"""The entry point: the list of commands."""

import click

from cli.excerpt import excerpt


class _Commands(click.Group):
    """Imports the agents only when needed: that takes longer than an excerpt of most logs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add_the_rest()
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            self._add_the_rest()
        return super().get_command(ctx, cmd_name)

    def _add_the_rest(self) -> None:
        from agents import AGENTS
        from cli.demo import demo
        from cli.history import history
        from cli.lessons import lessons
        from cli.local import diagnose, review
        from cli.replay import replay
        from cli.tick import agent_command, tick

        for command in (
            tick,
            *map(agent_command, AGENTS.values()),
            diagnose,
            review,
            lessons,
            history,
            replay,
            demo,
        ):
            self.add_command(command)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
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


main.add_command(excerpt)
