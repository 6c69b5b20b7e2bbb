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
        """A file of .gitignore patterns, matched in any letter case.

        In our defaults, `!` lines are exceptions to the one pattern above them. A repository's own
        are ignored, so that it can add to the defaults and take nothing away.
        """
        globs, exceptions = list[str](), dict[int, list[str]]()
        for where, line in self.lines(name):
            if not is_glob(line):
                raise NeedsPerson(f"{where} is not a .gitignore pattern. Correct it.")
            if not line.startswith("!"):
                globs.append((line.removeprefix(".") if line.startswith("./") else line).lower())
            elif not where.startswith(REPO_FOLDER):
                exceptions.setdefault(len(globs) - 1, []).append(line[1:].lower())
        plain = matcher(glob for index, glob in enumerate(globs) if index not in exceptions)
        rules = [plain, *(_except(globs[index], but) for index, but in exceptions.items())]
        return lambda path: any(matches(path.lower()) for matches in rules)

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


def _except(glob: str, exceptions: list[str]) -> Callable[[str], bool]:
    """An exception with no final / is for a file's own name: `*.js` does not free `next.js/`."""
    matches = matcher([glob])
    by_folder = matcher(each for each in exceptions if each.endswith("/"))
    by_name = matcher(each for each in exceptions if not each.endswith("/"))
    return lambda path: matches(path) and not (by_folder(path) or by_name(path.rpartition("/")[2]))


def _numbered(path: str, data: bytes) -> Iterator[tuple[str, str]]:
    text = data.decode("utf-8-sig", errors="replace")
    if "\x00" in text:
        raise NeedsPerson(f"{path} is not UTF-8 text (UTF-16, perhaps). Save it as UTF-8.")
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            if "\ufffd" in line:
                raise NeedsPerson(f"{path} line {number} is not UTF-8. Save the file as UTF-8.")
            yield f"{path} line {number}", line
