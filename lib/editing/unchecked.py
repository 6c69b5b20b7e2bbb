"""Keep an edit while it is tried or the checker is away, so that it is paid for only once."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lib.base.conversion import from_plain, to_plain
from lib.git.commit import Commit
from lib.git.writing import Draft, build
from lib.task.task import Task

_TASK_FILES = ("task.md", "replies.md", "review.md")
_MOST_KILLS = 2


@dataclass(frozen=True)
class UncheckedEdit:
    answer: dict[str, Any]
    draft: Draft
    failed_checks: int
    """How many calls to the checker were paid for and ended with an error."""
    rounds: int = 0
    """How often a failing command has gone back to the model."""
    kills: int = 0
    """How many runs were killed while they tried it."""


def keep(edit: UncheckedEdit, start: Commit, task: Task) -> None:
    """Store the edit. Its draft needs no scrubbing: we checked its new lines for secrets."""
    data = to_plain(edit) | {"answer": task.secrets.scrub_data(edit.answer)}
    task.memory.drafts.keep(_name(task), data | {"inputs": _inputs(edit.draft, start, task)})


@contextmanager
def kept_meanwhile(edit: UncheckedEdit, start: Commit, task: Task) -> Iterator[None]:
    """If this run is stopped or killed in here, the next gives the attempt back and takes up the
    edit. That has a limit, since the commands themselves may be what gets the run killed."""

    def forget() -> None:
        task.memory.drafts.take(task.undo_name)
        task.memory.drafts.take(_name(task))

    if edit.kills < _MOST_KILLS:
        keep(replace(edit, kills=edit.kills + 1), start, task)
        task.memory.drafts.keep(task.undo_name, {"effects": [*map(to_plain, task.undo)]})
    try:
        yield
    except Exception:  # which `Stopped` is not
        forget()
        raise
    forget()


def take_up(start: Commit, task: Task) -> UncheckedEdit | None:
    """Make the kept edit again in the dossier's copy, unless its task or its files have changed."""
    if not (data := task.memory.drafts.take(_name(task))):
        return None
    kept = from_plain(data, UncheckedEdit)
    draft = kept.draft
    if data["inputs"] != _inputs(draft, start, task):
        return None
    # The answer names the files that are to be deleted.
    restore(draft, [file.path for file in draft.files if file.mode], start, task)
    return kept


def restore(draft: Draft, paths: Iterable[str], start: Commit, task: Task) -> None:
    """Make these files of the dossier's copy what they are in the draft."""
    edited = build(replace(draft, parents=[start.sha], merge=None), start)
    top = task.dossier.folder / "repo"
    for path in paths:
        if (content := edited.read(path)) is None:
            (top / path).unlink(missing_ok=True)
        else:
            _write(top / path, content)


def _name(task: Task) -> str:
    return f"{task.name} {task.subject}"


def _inputs(draft: Draft, start: Commit, task: Task) -> str:
    """A hash of what was asked, and of the edited files as they were before."""
    paths = (task.dossier.folder / name for name in _TASK_FILES)
    asked = [path.read_bytes() for path in paths if path.exists()]
    before = start.files(*(file.path for file in draft.files))
    return hashlib.sha256(repr((asked, before)).encode()).hexdigest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
