"""Find what the model changed in its copy of the code.

We walk the folder and do not ask git, so that no git setting can hide a change.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from lib.editing.files import EXECUTABLE, LINK, EditRefused, file_edit
from lib.git.commit import Commit
from lib.git.writing import FileEdit


@dataclass(frozen=True)
class Refusal:
    """A reason why we will not push a change, with the file that it is about."""

    reason: str
    """We wrote this text, so it holds nothing from the model."""
    path: str = ""
    is_for_size: bool = False


class WorkingCopy:
    """The dossier's `repo/`, with a record of its files from before the model ran."""

    def __init__(self, folder: Path, start: Commit) -> None:
        """Call this before the model runs."""
        folder.mkdir(exist_ok=True)
        self._folder, self._start = folder, start
        self._before = dict(_walk(folder))

    def edits(self, deleted: Iterable[str]) -> tuple[list[FileEdit], list[Refusal]]:
        """Return the model's edits, and those that we refuse.

        The model has no tool that deletes, so its answer names the files to be `deleted`.
        """
        after, modes = dict(_walk(self._folder)), self._start.modes()
        edits, refusals = list[FileEdit](), []
        for name in deleted:
            path = os.path.normpath(name).removeprefix(f"{self._folder.resolve()}/")
            path = path if path in modes or path in after else path.removeprefix("repo/")
            if after.pop(path, None):
                (self._folder / path).unlink()
            elif path not in self._before:
                refusals.append(Refusal("it is to be deleted, and is no file of the copy", name))
        for path in sorted(self._before.keys() | after.keys()):
            if _identity(self._before.get(path)) != _identity(after.get(path)):
                try:
                    edits += filter(None, [self._edit(path, after.get(path), modes)])
                except EditRefused as reason:
                    refusals.append(Refusal(str(reason), path))
        return edits, refusals

    def _edit(
        self, path: str, now: os.stat_result | None, modes: dict[str, str]
    ) -> FileEdit | None:
        if now and (not stat.S_ISREG(now.st_mode) or now.st_nlink > 1):
            raise EditRefused(LINK)
        new = (self._folder / path).read_bytes() if now else None
        edit = file_edit(self._start, path, new, exact=False)
        parts = PurePosixPath(path)
        if path not in self._before and any(
            str(part) in modes and str(part) not in self._before for part in (parts, *parts.parents)
        ):
            raise EditRefused("it would replace a file that the model was not shown")
        if now and now.st_mode & 0o111 and modes.get(path) != EXECUTABLE:
            raise EditRefused("its mode changes")
        return edit


def _walk(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)


def _identity(file: os.stat_result | None) -> object:
    """Return the facts about a file of which any write changes at least one."""
    return file and (file.st_ino, file.st_mode, file.st_size, file.st_mtime_ns, file.st_ctime_ns)
