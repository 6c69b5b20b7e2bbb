"""`--env-file`, which every command takes."""

import io
import os
from pathlib import Path

import click

from lib.text.plain import decoded

_LARGEST = 1 << 20


class _Unreadable(click.ClickException):
    exit_code = 2


def _load(context: click.Context, option: click.Parameter, name: str | None) -> None:
    """A variable that is already set wins. No value is ever printed."""
    if name is None or context.resilient_parsing:
        return
    from dotenv.parser import parse_stream

    try:
        with Path(name).expanduser().open("rb") as file:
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
    os.environ.update({key: text for key, text in values.items() if not os.environ.get(key)})


env_file_option = click.option(
    "--env-file",
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Read settings from this file too.",
)
