"""Rule files: the defaults in rules/, and the lines that a watched repository adds."""

import re
from collections.abc import Callable, Iterator
from importlib import resources

from lib.base.errors import NeedsPerson
from lib.config.globs import is_glob, matcher

REPO_FOLDER = ".github/agents"


class Rules:
    def __init__(self, read: Callable[[str], bytes | None] = lambda path: None) -> None:
        """`read` gives a file of the repository's default branch."""
        self._read = read
        self._files: dict[str, bytes] = {}

    def patterns(self, name: str, flags: int = re.IGNORECASE) -> list[re.Pattern[str]]:
        """A file of regular expressions."""
        patterns = []
        for where, line in self.lines(name):
            try:
                patterns.append(re.compile(line, flags))
            except re.error as error:
                raise NeedsPerson(
                    f"{where} is not a regular expression ({error}). "
                    "Put a backslash before a special character that is meant as text."
                ) from None
            if patterns[-1].search(""):
                raise NeedsPerson(f"{where} matches an empty text. Look for a stray | or *.")
        return patterns

    def paths(self, name: str) -> Callable[[str], bool]:
        """A file of .gitignore patterns, matched in any letter case."""
        globs = [glob.lower() for glob in self.globs(name)]
        # In one matcher, `!id_*.py` would free .github/id_a.py although `.github/` comes later.
        end = max((index + 1 for index, glob in enumerate(globs) if glob[0] == "!"), default=0)
        parts = matcher(globs[:end]), matcher(globs[end:])
        return lambda path: any(matches(path.lower()) for matches in parts)

    def globs(self, name: str) -> Iterator[str]:
        """The patterns that count, in their order."""
        for where, line in self.lines(name):
            if not is_glob(line):
                raise NeedsPerson(f"{where} is not a .gitignore pattern. Correct it.")
            # With no `!` lines, a repository can add to the defaults and take nothing away.
            if not (line.startswith("!") and where.startswith(REPO_FOLDER)):
                yield line.removeprefix(".") if line.startswith("./") else line

    def credential_shapes(self) -> list[re.Pattern[str]]:
        return self.patterns("credentials.txt", re.MULTILINE)

    def lines(self, name: str) -> Iterator[tuple[str, str]]:
        """Each with the place where it stands."""
        yield from _numbered(f"rules/{name}", (resources.files("rules") / name).read_bytes())
        path = f"{REPO_FOLDER}/{name}"
        yield from _numbered(path, self._file(path))

    def _file(self, path: str) -> bytes:
        if path not in self._files:
            self._files[path] = self._read(path) or b""
        return self._files[path]


def _numbered(path: str, data: bytes) -> Iterator[tuple[str, str]]:
    text = data.decode("utf-8-sig", errors="replace")
    if "\x00" in text:
        raise NeedsPerson(f"{path} is not UTF-8 text (UTF-16, perhaps). Save it as UTF-8.")
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            if "\ufffd" in line:
                raise NeedsPerson(f"{path} line {number} is not UTF-8. Save the file as UTF-8.")
            yield f"{path} line {number}", line
