"""Statements that every table needs. Names come from our code; values are always parameters."""

from collections.abc import Iterator, Sequence
from typing import Any

from lib.memory.database import Database, Row

_BATCH = 500


def insert(database: Database, table: str, row: dict[str, Any], more: str = "") -> list[Row]:
    sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks(len(row))}) {more}"
    return database.run(sql, list(row.values()))


def upsert(database: Database, table: str, row: dict[str, Any], key: str) -> None:
    changes = ", ".join(f"{name} = excluded.{name}" for name in row)
    insert(database, table, row, f"ON CONFLICT ({key}) DO UPDATE SET {changes}")


def batches(values: Sequence[str]) -> Iterator[Sequence[str]]:
    """Split a list into parts that each fit in one statement."""
    return (values[start : start + _BATCH] for start in range(0, len(values), _BATCH))


def marks(count: int) -> str:
    """Return the placeholders for this many values, such as `?, ?, ?`."""
    return ", ".join("?" * count)
