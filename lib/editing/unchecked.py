"""An edit is not paid for again because the checker was away. The next attempt takes it up."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lib.git.commit import Commit
from lib.git.writing import Draft, build
from lib.harness.desk import Desk
from lib.harness.repo import Repo

_TASK_FILES = ("task.md", "replies.md", "review.md")


@dataclass(frozen=True)
class UncheckedEdit:
    answer: dict[str, Any]
    draft: Draft
    failed_checks: int
    """The checker's calls that were paid for and ended with an error."""


def keep(edit: UncheckedEdit, start: Commit, repo: Repo, desk: Desk) -> None:
    """The draft holds only new lines, and those were checked for secrets."""
    data = asdict(edit) | {"answer": desk.secrets.scrub_data(edit.answer)}
    repo.memory.drafts.keep(_name(desk), data | {"inputs": _inputs(edit.draft, start, desk)})


def take_up(start: Commit, repo: Repo, desk: Desk) -> UncheckedEdit | None:
    """Make the kept edit again in the dossier's copy, unless its task or its files have changed."""
    if not (data := repo.memory.drafts.take(_name(desk))):
        return None
    draft = Draft.read(data["draft"])
    if data["inputs"] != _inputs(draft, start, desk):
        return None
    edited = build(Draft.read(data["draft"] | {"parents": [start.sha]}), start)
    for file in draft.files:
        if file.mode:  # the answer names the files that are to be deleted
            _write(desk.dossier.folder / "repo" / file.path, edited.read(file.path) or b"")
    return UncheckedEdit(data["answer"], draft, data["failed_checks"])


def _name(desk: Desk) -> str:
    return f"{desk.role} {desk.subject}"


def _inputs(draft: Draft, start: Commit, desk: Desk) -> str:
    """A hash of what was asked, and of the edited files as they were before."""
    paths = (desk.dossier.folder / name for name in _TASK_FILES)
    task = [path.read_bytes() for path in paths if path.exists()]
    before = start.files(*(file.path for file in draft.files))
    return hashlib.sha256(repr((task, before)).encode()).hexdigest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
