"""`agent scorecard`: what came of the agents' work, with no GitHub and no model."""

from contextlib import closing

import click

from cli.options import repo_option
from cli.runtime import guarded, json_option
from cli.settings import settings_for
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import repo_names
from lib.memory.connect import MemoryConnection, NoMemory
from lib.memory.outcomes import watched_repositories
from lib.memory.store import Memory
from lib.scorecard import counting
from lib.scorecard.text import NO_MEMORY, as_text


@click.command()
@repo_option
@click.option(
    "--days",
    default=counting.WEEK,
    type=click.IntRange(1, 3650),
    metavar="N",
    help="How many days to count (7).",
)
@json_option
@guarded
def scorecard(log: Log, repos: tuple[str, ...], days: int, as_json: bool) -> int:
    """Show what came of each agent's work, and what it cost."""
    settings = settings_for(repos)
    entries = repo_names(settings.repos)
    try:
        connection = MemoryConnection(settings, log, read_only=True, required=True)
    except NoMemory:
        raise NeedsPerson(NO_MEMORY) from None
    with closing(connection):
        watched, names = watched_repositories(connection), dict[str, str]()
        for entry in entries:
            owned = [n for n in watched if entry.lower() == f"{n.partition('/')[0]}/*"]
            names = {name.lower(): name for name in owned or [entry]} | names
        cards = [
            {"repo": name}
            | counting.scorecard(Memory(connection, log.secrets, name, ""), days, with_costs=True)
            for _, name in sorted(names.items())
        ]
    if as_json:
        log.data({"exit_code": 0, "repos": cards})
    else:
        log.document("\n\n".join(f"{card['repo']}\n{as_text(card)}" for card in cards))
    return 0
