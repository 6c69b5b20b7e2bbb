"""Put a repository's files where the model can read them, and nothing that could steer it."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from lib.git.commit import Commit

_LARGEST_FILE = 5 << 20
_LARGEST_TREE = 1 << 30
# Claude Code's Grep obeys .ignore and .rgignore. It loads none of the others when restricted,
# so leaving them out is a second line of defence.
_HIDDEN = {".git", ".claude", "claude.md", "claude.local.md", ".mcp.json", ".ignore", ".rgignore"}


class Selection:
    """Decides file by file, and counts those left out for their size."""

    def __init__(self) -> None:
        self.too_large = 0
        self._room = _LARGEST_TREE

    def takes(self, path: str, size: int) -> bool:
        if not _HIDDEN.isdisjoint(path.lower().split("/")):
            return False
        if size > min(_LARGEST_FILE, self._room):
            self.too_large += 1
            return False
        self._room -= size
        return True

    def export(self, commit: Commit, target: Path, *paths: str) -> None:
        entries = [entry for entry in commit.files(*paths) if self.takes(entry.path, entry.size)]
        if entries:
            commit.export(entries, target)

    def copy(self, folder: Path, paths: Iterable[str], target: Path) -> None:
        root = folder.resolve()
        for path in paths:
            source = root / path
            plain = source.is_file() and source.resolve() == source
            if plain and self.takes(path, source.stat().st_size):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target / path)
