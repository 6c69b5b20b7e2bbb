"""Test whether a tick could use the memory, without changing it. `check` and `status` do this."""

import sqlite3
from contextlib import closing

from lib.base.errors import NeedsPerson, TryAgain
from lib.config.settings import Settings
from lib.memory.connect import cannot_be_used, open_database
from lib.memory.database import AccessRefused, WrongFormat, format_version
from lib.memory.migrations import MIGRATIONS
from lib.memory.sqlite import Sqlite


def probe_memory(settings: Settings) -> str | None:
    """Describe the database's kind and format, or return None if no memory is set up.

    Raise if a tick would have to go on without it.
    """
    database = None
    try:
        if not (database := open_database(settings, read_only=True)):
            return None
        with closing(database):
            version = database.attempt(format_version)
            database.check_writable(needs_tables=version < len(MIGRATIONS))
    except (WrongFormat, AccessRefused, sqlite3.Error, OSError) as error:
        raise NeedsPerson(cannot_be_used(error)) from None
    except (database or Sqlite).errors as error:
        raise TryAgain(cannot_be_used(error)) from None
    where = f"SQLite in {database.folder}" if isinstance(database, Sqlite) else "PostgreSQL"
    if not version:
        return f"{where}; the first tick makes its tables"
    if version < len(MIGRATIONS):
        return f"{where}, format {version}; the next tick updates it"
    return f"{where}, format {version}"
