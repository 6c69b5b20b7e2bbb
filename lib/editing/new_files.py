"""Find the files that a command has added to the tree, and that git would offer to commit."""

import re
import shlex
from collections.abc import Callable
from functools import cache
from pathlib import PurePosixPath

from lib.config.globs import is_glob, matcher
from lib.git.commit import Commit
from lib.isolation.interface import MOST_OUTPUT, Box

_NEVER_COMMITTED = (".git", ".venv", "node_modules", "__pycache__", ".*cache")
_PLAIN_NAME = re.compile(r"/?([\w.-]+)/?")
_EARLIER = '"${TMPDIR:-/tmp}/.files-before-the-command"'
_SECONDS = 120


class NewFiles:
    """Make it just before the command runs. `with_network` is what that command asks for."""

    def __init__(self, box: Box, commit: Commit, with_network: bool) -> None:
        self._box, self._with_network = box, with_network
        self._rules_in = cache(self._read_rules)
        self._listing = _listing_command(commit)
        self.is_complete = self._run(f"{self._listing} > {_EARLIER}") is not None
        """False if the tree could not be listed, so that there may be new files which we miss."""

    def paths(self) -> list[str]:
        # Only a new file is listed exactly once. Not every BusyBox has `comm`.
        command = f"{self._listing} | LC_ALL=C sort {_EARLIER} {_EARLIER} - | LC_ALL=C uniq -u"
        listing = self._run(command) if self.is_complete else None
        self.is_complete = listing is not None and len(listing) < MOST_OUTPUT
        lines = (listing or b"").decode(errors="replace").split("\n")
        paths = (line[2:] for line in lines if line.startswith("./") and "/../" not in f"{line}/")
        return [path for path in paths if not self._is_ignored(PurePosixPath(path))]

    def _run(self, command: str) -> bytes | None:
        ran = self._box.run(command, _SECONDS, self._with_network)
        return ran.output if ran.passed else None

    def _is_ignored(self, path: PurePosixPath) -> bool:
        """From the top down, so that nothing is read in a folder that is itself ignored."""
        return any(self._rules_in(up)(str(path.relative_to(up))) for up in reversed(path.parents))

    def _read_rules(self, folder: PurePosixPath) -> Callable[[str], bool]:
        """They come from the box, because tools put a .gitignore in the folders that they make."""
        return matcher(filter(is_glob, _lines(self._box.read(str(folder / ".gitignore")))))


def _lines(gitignore: bytes | None) -> list[str]:
    return (gitignore or b"").decode("utf-8-sig", errors="replace").splitlines()


def _listing_command(commit: Commit) -> str:
    """It does not enter folders that are plainly ignored, which can hold a great many files."""
    rules = _lines(commit.read(".gitignore"))
    ignored = [plain[1] for line in rules if (plain := _PLAIN_NAME.fullmatch(line))]
    skipped = [f"-name {shlex.quote(name)}" for name in _NEVER_COMMITTED]
    skipped += [f"-path ./{name}" for name in ignored[:500]]
    found = f"find . \\( {' -o '.join(skipped)} \\) -prune -o ! -type d -print 2>/dev/null"
    return f"command -v find >/dev/null && {found} | LC_ALL=C sort"
