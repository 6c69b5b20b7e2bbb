"""Find what the model changed in its copy of the code.

We walk the folder and do not ask git, so that no git setting can hide a change.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from lib.editing.files import EXECUTABLE, LINK, EditRefused, file_edits
from lib.editing.large_notebooks import LARGEST_SHOWN, shortened, with_outputs
from lib.editing.notebooks import is_notebook
from lib.evidence.tree import LARGEST_FILE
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
        # What the earlier rounds have done.
        self._deleted, self._edits = set[str](), list[FileEdit]()

    @contextmanager
    def with_short_notebooks(self) -> Iterator[None]:
        """Call the model inside this. Whatever reads the copy afterwards finds whole notebooks."""
        with TemporaryDirectory(dir=self._start.git.folder.parent) as aside:
            kept = list[tuple[str, os.stat_result, os.stat_result, Path]]()
            for path, was in list(_walk(self._folder)):
                file = self._folder / path
                is_large = is_notebook(path) and _is_plain(was) and was.st_size > LARGEST_SHOWN
                if is_large and (short := shortened(whole := file.read_bytes())):
                    (saved := Path(aside) / str(len(kept))).write_bytes(whole)
                    file.write_bytes(short)
                    kept.append((path, was, file.stat(), saved))
            try:
                yield
            finally:
                after = dict(_walk(self._folder)) if kept else {}
                for path, was, shown, saved in kept:
                    if path in after and _is_plain(after[path]):
                        is_edited = _identity(after[path]) != _identity(shown)
                        self._put_back(path, saved.read_bytes(), was, is_edited)

    def _put_back(self, path: str, whole: bytes, was: os.stat_result, is_edited: bool) -> None:
        file = self._folder / path
        file.write_bytes(with_outputs(file.read_bytes(), whole) if is_edited else whole)
        if not is_edited and _identity(was) == _identity(self._before.get(path)):
            self._before[path] = file.stat()

    def edits(self, deleted: Iterable[str]) -> tuple[list[FileEdit], list[Refusal]]:
        """Return the model's edits, and those that we refuse.

        The model has no tool that deletes, so its answer names the files to be `deleted`.
        """
        after, modes = dict(_walk(self._folder)), self._start.modes()
        refusals = []
        for name in deleted:
            path = os.path.normpath(name).removeprefix(f"{self._folder.resolve()}/")
            if path not in modes and path not in after and path not in self._deleted:
                path = path.removeprefix("repo/")
            if after.pop(path, None):
                (self._folder / path).unlink()
                self._deleted.add(path)
            elif path not in self._before and path not in self._deleted:
                refusals.append(
                    Refusal("it is to be deleted, but the model was given no such file", name)
                )
        contents, refused = dict[str, bytes | None](), dict[str, str]()
        for path in self._before.keys() | after.keys():
            if _identity(self._before.get(path)) != _identity(after.get(path)):
                try:
                    contents[path] = self._content(path, after.get(path), modes)
                except EditRefused as refusal:
                    refused[path] = refusal.reason
        edits, more = file_edits(self._start, contents, self._edits, exact=False)
        self._edits, refused = edits, refused | more
        for edit in edits:
            if self._replaces_a_hidden_file(edit.path, modes):
                refused[edit.path] = "it would replace a file that the model was not shown"
        refusals += [Refusal(refused[path], path) for path in sorted(refused)]
        return [edit for edit in edits if edit.path not in refused], refusals

    def _content(
        self, path: str, now: os.stat_result | None, modes: dict[str, str]
    ) -> bytes | None:
        if not now:
            return None
        if not _is_plain(now):
            raise EditRefused(LINK)
        if now.st_mode & 0o111 and modes.get(path) != EXECUTABLE:
            raise EditRefused("its mode changes")
        with (self._folder / path).open("rb") as file:
            return file.read(LARGEST_FILE + 1)  # enough to show that it is too large

    def _replaces_a_hidden_file(self, path: str, modes: dict[str, str]) -> bool:
        parts = PurePosixPath(path)
        return path not in self._before and any(
            str(part) in modes and str(part) not in self._before for part in (parts, *parts.parents)
        )


def _walk(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.stat(follow_symlinks=False)


def _is_plain(file: os.stat_result) -> bool:
    return stat.S_ISREG(file.st_mode) and file.st_nlink == 1


def _identity(file: os.stat_result | None) -> object:
    """Return the facts about a file of which any write changes at least one."""
    return file and (file.st_ino, file.st_mode, file.st_size, file.st_mtime_ns, file.st_ctime_ns)
