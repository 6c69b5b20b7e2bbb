"""The table of versions, for a comment and for the model. Both are cut from the end."""

from collections import Counter
from dataclasses import dataclass, replace

from lib.base.secrets import Secrets
from lib.base.text import one_line
from lib.evidence.change import Change
from lib.publishing.render import Safe
from lib.pulls.versions.moves import Move
from lib.pulls.versions.reading import Versions, read_versions
from lib.task.task import Task

_POSTED_CHARACTERS = 10_000
_PER_ROW = 20  # about what a template adds to a row


@dataclass(frozen=True)
class Row:
    move: Move
    locks: list[str]
    """The files in which this same move happened."""


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    left_out: dict[str, int]
    """How many rows did not fit, under each heading."""
    locks: list[str]
    """Every file in which something moved."""
    unreadable: dict[str, str]

    @property
    def cut(self) -> int:
        return sum(self.left_out.values())

    @classmethod
    def of(cls, versions: Versions, secrets: Secrets, characters: int) -> "Table":
        alike: dict[Move, dict[str, None]] = {}
        for move in versions.moves:
            alike.setdefault(replace(move, lock="", is_direct=False), {})[move.lock] = None
        locks, rows = sorted({move.lock for move in versions.moves}), []
        for move, files in alike.items():
            row = Row(shortened(move, secrets), [_short(path, 200, secrets) for path in files])
            texts = [row.move.name, row.move.old, row.move.new, *row.move.notes]
            characters -= _PER_ROW + len("".join(texts + row.locks[: len(locks) > 1]))
            if characters < 0:
                break
            rows.append(row)
        left_out = Counter(move.kind.value for move in list(alike)[len(rows) :])
        return cls(rows, left_out, locks, versions.unreadable)


def version_table(change: Change, task: Task) -> str:
    """The Markdown for a comment. It is empty if nothing moved and every lock file was read."""
    return posted_table(read_versions(change.base, change.head, change.paths), task)


def posted_table(versions: Versions, task: Task) -> str:
    """The result can be given to another template as it is."""
    if not versions.moves and not versions.unreadable:
        return ""
    table = Table.of(versions, task.secrets, _POSTED_CHARACTERS)
    return Safe(task.render("_versions.md", table=table))


def shortened(move: Move, secrets: Secrets) -> Move:
    """Put each text on one line of a sensible length."""
    name, old, new = (_short(text, 120, secrets) for text in (move.name, move.old, move.new))
    notes = tuple(_short(note, 300, secrets) for note in move.notes)
    return replace(move, name=name, old=old, new=new, notes=notes)


def _short(text: str, limit: int, secrets: Secrets) -> str:
    # Scrub before the cut, which could leave half of a secret. JSON can hold half of a character.
    return one_line(secrets.scrub(text.encode(errors="replace").decode()), limit)
