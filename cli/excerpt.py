"""`agent excerpt`: the lines of a log that explain its failure, with no model."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from cli.runtime import guarded, json_option
from cli.saved_log import saved_log
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.rules import Rules
from lib.logs.clean import clean_log
from lib.logs.excerpt import DEFAULT_BYTES, scan

_FEWEST_BYTES = 100  # room for one short line between two gap marks


@click.command()
@click.argument("log_file", metavar="[LOG]", default="-")
@click.option(
    "--max-bytes",
    metavar="N",
    default=str(DEFAULT_BYTES),
    help=f"Print at most N bytes (default {DEFAULT_BYTES}).",
)
@json_option
@guarded
def excerpt(log: Log, log_file: str, max_bytes: str, as_json: bool) -> int:
    """Print the lines that explain a failure, from its log: a file, or else stdin.

    It needs no model and no settings.
    """
    budget = _budget(max_bytes)
    with saved_log(log_file) as raw, TemporaryDirectory(prefix="agent-excerpt-") as folder:
        path = Path(folder) / "cleaned.log"
        cleaned = clean_log(raw, path, log.secrets)
        found = None if cleaned.is_blank else scan(path, Rules()).excerpt(budget)
    notes = [cleaned.note] if cleaned.note else []
    if found is None:
        notes.append("The log is empty, so there is nothing to show.")
    elif not found.lines:
        notes.append(f"No line was picked within {budget:,} bytes. Try a larger --max-bytes.")
    for note in notes:
        log.warn(note)
    text = found.text() if found else ""
    if as_json:
        lines = [
            {"line": cleaned.first_line - 1 + line.number, "text": line.text}
            for line in (found.lines if found else ())
        ]
        log.data({"lines": lines, "text": text, "notes": notes})
    else:
        # As bytes, so that neither the locale nor an added newline can pass the limit.
        click.echo(text.encode(), nl=False)
    return 0


def _budget(value: str) -> int:
    try:
        if (number := int(value)) >= _FEWEST_BYTES:
            return number
    except ValueError:
        pass
    raise NeedsPerson(
        f"--max-bytes is {value!r}. "
        f"Give a whole number of at least {_FEWEST_BYTES}, such as {DEFAULT_BYTES}."
    )
