"""Memory is kept under a repository's name, and follows its id when that name changes."""

from datetime import datetime

from lib.memory.connect import MemoryConnection
from lib.memory.database import Database
from lib.memory.outcomes import note_start
from lib.memory.rows import upsert

_TABLES = {
    "subjects": ("agent", "subject"),
    "lessons": ("source",),
    "turns": ("agent",),
    "posts": ("list", "id"),
    "drafts": ("name",),
    "outcomes": ("kind", "name"),
    "reports": ("id",),
    "calls": ("id",),
}
"""Each table with a `repo` column, and the columns that tell one repository's rows apart."""


def follow_id(connection: MemoryConnection, repository_id: int, name: str, time: datetime) -> None:
    """If the repository was renamed, move its rows from its old name to `name`. If it is new to us,
    its scorecard starts at `time`."""
    name = name.lower()
    if connection.read("SELECT 1 FROM repositories WHERE id = ? AND name = ?", repository_id, name):
        return

    def write(database: Database) -> None:
        with database.transaction():
            others = "SELECT id FROM repositories WHERE name = ? AND id <> ?"
            for (other_id,) in database.run(others, (name, repository_id)):
                # Another repository had this name before. We move its rows to a name that no
                # repository can have, where they stay until we meet it again.
                _rename(database, other_id, f"{name}#{other_id}")
            _rename(database, repository_id, name)
            note_start(database, name, time)

    connection.change(write)


def _rename(database: Database, repository_id: int, new: str) -> None:
    known = "SELECT name FROM repositories WHERE id = ? AND name <> ?"
    for (old,) in database.run(known, (repository_id, new)):
        for table, key in _TABLES.items():
            # A row that was written under the new name is the later one, and stays.
            same = " AND ".join(f"later.{column} = {table}.{column}" for column in key)
            replaced = f"SELECT 1 FROM {table} AS later WHERE later.repo = ? AND {same}"
            database.run(f"DELETE FROM {table} WHERE repo = ? AND EXISTS ({replaced})", (old, new))
            database.run(f"UPDATE {table} SET repo = ? WHERE repo = ?", (new, old))
    upsert(database, "repositories", {"id": repository_id, "name": new}, "id")
