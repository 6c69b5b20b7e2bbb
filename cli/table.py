"""A table for a terminal."""

from collections.abc import Sequence


def table(headers: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str) -> str:
    from tabulate import tabulate  # `--help` and `--json` print no table

    return tabulate(rows, headers, disable_numparse=True) if rows else if_empty
