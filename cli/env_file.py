"""`--env-file`, which every command takes."""

import io
import os

import click
from dotenv.parser import parse_stream

from lib.base.environment import Environment, home_expanded
from lib.base.text import decoded

_LARGEST = 1 << 20


class _Unreadable(click.ClickException):
    exit_code = 2


def _load(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> None:
    """A variable that is already set wins, and then the last file."""
    if context.resilient_parsing:
        return
    values = {key: text for name in names for key, text in _read(name).items()}
    try:
        os.environ.update({key: text for key, text in values.items() if not os.environ.get(key)})
    except UnicodeEncodeError:
        raise _Unreadable(
            "--env-file holds a character that this locale lacks. Set PYTHONUTF8=1."
        ) from None
    if names:  # a repository's own commands must not read these files, wherever they lie
        hidden = [Environment(os.environ).text("RUNNER_HIDE"), *names]
        os.environ["RUNNER_HIDE"] = ":".join(filter(None, hidden))


def _read(name: str) -> dict[str, str]:
    """The variables of one file. An error never prints a value, which may be a secret."""
    try:
        with home_expanded(name).open("rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        raise _Unreadable(
            f"{name} cannot be read ({error.strerror}). Correct --env-file."
        ) from None
    if len(data) > _LARGEST or "\0" in (text := decoded(data)):
        raise _Unreadable(f"{name} is no text file of at most 1 MB. Correct --env-file.")
    values = {}
    for entry in parse_stream(io.StringIO(text)):
        if entry.error or (entry.key and (entry.value is None or not entry.key.isidentifier())):
            source = entry.original.string
            line = entry.original.line + source.removesuffix(source.lstrip()).count("\n")
            raise _Unreadable(
                f"{name} line {line} is not NAME=value. Put a value of several lines in quotes."
            )
        if entry.key:
            values[entry.key.upper()] = entry.value or ""
    return values


env_file_option = click.option(
    "--env-file",
    metavar="FILE",
    type=click.Path(readable=False),  # so that a shell completes it
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Read settings from this file too.",
)
