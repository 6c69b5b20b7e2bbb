"""Everything that the command prints: results to stdout, progress to stderr."""

import json
import shutil
import sys
from dataclasses import dataclass, replace

import click

from lib.base.clock import now, stamp
from lib.base.secrets import Secrets
from lib.base.text import one_line, printable

_ERASE_LINE = "\r\x1b[K"
_LONGEST_LINE = 2000


@dataclass(frozen=True)
class Log:
    """Prints lines with secrets removed, each labelled with its repository and agent."""

    secrets: Secrets
    as_json: bool = False
    repo: str = ""
    agent: str = ""

    def about(self, repo: str, agent: str = "") -> "Log":
        return replace(self, repo=repo, agent=agent)

    def info(self, message: str) -> None:
        self._line("info", message, err=True)

    def warn(self, message: str) -> None:
        self._line("warning", message, err=True)

    def error(self, message: str) -> None:
        self._line("error", message, err=True)

    def result(self, message: str) -> None:
        self._line("result", message, err=False)

    def document(self, text: str) -> None:
        """Print a result of many lines, such as a report."""
        self.status("")
        click.echo(printable(self.secrets.scrub(text)))

    def data(self, value: object) -> None:
        """Print the result as JSON, for `--json`."""
        self.status("")
        click.echo(json.dumps(self.secrets.scrub_data(value), indent=2))

    def status(self, message: str) -> None:
        """Show a progress line that the next line overwrites. It is shown only on a terminal."""
        if sys.stderr.isatty() and not self.as_json:
            width = shutil.get_terminal_size().columns - 1
            text = one_line(self.secrets.scrub(message), width)
            click.echo(_ERASE_LINE + text, err=True, nl=False)

    def _line(self, level: str, message: str, err: bool) -> None:
        message = one_line(self.secrets.scrub(message), _LONGEST_LINE)
        where = {name: value for name in ("repo", "agent") if (value := getattr(self, name))}
        if self.as_json:
            line = json.dumps({"time": stamp(now()), "level": level, **where, "message": message})
        else:
            label = level if level in ("warning", "error") else ""
            line = ": ".join(filter(None, (" ".join(where.values()), label, message)))
        self.status("")
        click.echo(line, err=err)
