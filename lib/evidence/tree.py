"""Copy a repository's files for the model to read, except those that configure Claude Code."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from lib.git.commit import Commit, Entry

LARGEST_FILE = 5 << 20
_LARGEST_TREE = 1 << 30
_LONGEST_NAME, _LONGEST_PATH = 255, 800  # git holds names that a file system cannot
# Claude Code's Grep obeys .ignore and .rgignore. It loads none of the others when restricted,
# so leaving them out is a second line of defence.
_HIDDEN = {".git", ".claude", "claude.md", "claude.local.md", ".mcp.json", ".ignore", ".rgignore"}


class Selection:
    """Decides which files the model gets, and counts those that are left out for their size."""

    def __init__(self) -> None:
        self.too_large = 0
        self._room = _LARGEST_TREE

    def takes(self, path: str, size: int) -> bool:
        if not _HIDDEN.isdisjoint(path.lower().split("/")) or not _fits_on_disk(path):
            return False
        if size > min(LARGEST_FILE, self._room):
            self.too_large += 1
            return False
        self._room -= size
        return True

    def export(self, commit: Commit, entries: Iterable[Entry], target: Path) -> None:
        if taken := [entry for entry in entries if self.takes(entry.path, entry.size)]:
            commit.export(taken, target)

    def copy(self, folder: Path, paths: Iterable[str], target: Path) -> None:
        root = folder.resolve()
        for path in paths:
            source = root / path
            plain = source.is_file() and source.resolve() == source
            if plain and self.takes(path, source.stat().st_size):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target / path)


def _fits_on_disk(path: str) -> bool:
    # Nearly all paths are this short, even at four bytes a character.
    if len(path) * 4 <= _LONGEST_NAME:
        return True
    raw = os.fsencode(path)
    return len(raw) <= _LONGEST_PATH and max(map(len, raw.split(b"/"))) <= _LONGEST_NAME
