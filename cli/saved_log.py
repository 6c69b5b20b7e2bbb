"""The log that a command is given, as a file."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import click

from lib.base.errors import NeedsPerson

_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04")  # gzip, and the zip that GitHub offers for a run


@contextmanager
def saved_log(name: str) -> Iterator[Path]:
    """A file that can be read twice. Stdin and a pipe cannot, so they are copied."""
    if name == "-" and sys.stdin.isatty():
        raise NeedsPerson("No log is given. Name a log file, or pipe one in.")
    try:
        source = click.open_file(name, "rb")
    except OSError as error:
        raise NeedsPerson(
            f"{name} cannot be read ({error.strerror}). Name a log file, or - for stdin."
        ) from None
    with source, ExitStack() as stack:
        path = Path(name)
        if name == "-" or not path.is_file():
            copy = stack.enter_context(NamedTemporaryFile(prefix="agent-log-"))
            shutil.copyfileobj(source, copy)
            copy.flush()
            path = Path(copy.name)
        with path.open("rb") as file:
            if file.read(4).startswith(_COMPRESSED):
                raise NeedsPerson(
                    "The log is compressed. Unpack it, and give the failed job's log."
                )
        yield path
