"""Patterns of paths, written as in .gitignore."""

import re
from collections.abc import Callable, Iterable


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec  # noqa: PLC0415 - an idle tick matches no path

    # Left to choose, it takes RE2, which raises on a name that is not UTF-8.
    return GitIgnoreSpec.from_lines(globs, backend="simple").match_file


def lenient_matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """For patterns that people wrote for us: any letter case, and `./` for the top folder."""
    matches = matcher(re.sub(r"^(!?)\./", r"\1/", glob.lower()) for glob in globs)
    return lambda path: matches(path.lower())


def is_glob(line: str) -> bool:
    try:
        matcher([line])
    except (ValueError, re.error):
        return False
    return True
