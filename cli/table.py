"""A table for a terminal."""

from collections.abc import Sequence

from tabulate import tabulate


def table(headers: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str) -> str:
    return tabulate(rows, headers, disable_numparse=True) if rows else if_empty
