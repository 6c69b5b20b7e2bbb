"""Patterns of paths, written as in .gitignore."""

import re
from collections.abc import Callable, Iterable

_MOST_FROM_BRACES = 500
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_OTHER_NOTATIONS = {
    r"^\[\s*['\"]": "is a list inside quotes. Remove the quotes around the brackets.",
    r"^\^|\$$|\\\.": "looks like a regular expression. Write a .gitignore pattern, like *.md.",
    r"[!@+?*]\(": "has a group in ( ), which .gitignore does not know. Write each path out.",
    r"\\\w": "has \\ between folders. Write each path out, with /.",
    r"[*/],? +\S*[*/]": "looks like several patterns. Give each its own entry.",
}


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec  # noqa: PLC0415 - an idle tick matches no path

    # Left to choose, it takes RE2, which raises on a name that is not UTF-8.
    return GitIgnoreSpec.from_lines(globs, backend="simple").match_file


def lenient_matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """For patterns that people wrote for us: any letter case, `./` for the top folder, and `{a,b}`.

    Folders such as `[id]` and `{{name}}` exist, so brackets and braces also stand for themselves.
    """
    spelled = _with_alternatives([re.sub(r"^(!?)\./", r"\1/", glob.lower()) for glob in globs])
    matches = matcher(
        form for glob in spelled for form in {glob, re.sub(r"(?<!\\)\[", r"\\[", glob)}
    )
    return lambda path: matches(path.lower())


def _with_alternatives(globs: list[str]) -> list[str]:
    """Follow `*.{ts,tsx}` with `*.ts` and `*.tsx`. Raise ValueError if that gives too many."""
    done, room = list[str](), _MOST_FROM_BRACES
    for written in globs:
        waiting, forms = [written], [written]
        while waiting:
            glob = waiting.pop()
            if braces := _INNERMOST_BRACES.search(glob):
                before, after = glob[: braces.start()], glob[braces.end() :]
                choices = braces[1].split(",")
                room -= max(len(choices) - 1, 1)
                if room < 0:
                    raise ValueError("too many alternatives")
                waiting += (before + choice.strip() + after for choice in choices)
            elif glob != written:
                forms.append(glob)
        done += forms
    return done


def is_glob(line: str) -> bool:
    return _is_taken_by(matcher, [line])


def are_lenient_globs(lines: list[str]) -> bool:
    return _is_taken_by(lenient_matcher, lines)


def _is_taken_by(make: Callable[[list[str]], object], lines: list[str]) -> bool:
    try:
        make(lines)
    except (ValueError, re.error):
        return False
    return True


def doubt_about(glob: str) -> str:
    """Why a valid pattern is unlikely to match what its author meant, or "" if it looks right."""
    return next((why for sign, why in _OTHER_NOTATIONS.items() if re.search(sign, glob[:500])), "")


def split_globs(value: str) -> list[str]:
    """Split at line ends and commas, but not at a comma between braces. Quotes are dropped."""
    items, depth = [""], 0
    for character in value:
        depth += (character == "{") - (character == "}")
        if character == "\n" or (character == "," and depth <= 0):
            items.append("")
        else:
            items[-1] += character
    return [bare for item in items if (bare := item.strip(" \t\"'"))]
