"""Choose the texts of guidance that bear on one task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lib.base.text import decoded
from lib.config.globs import lenient_matcher, split_globs
from lib.evidence.guidance_files import SKILLS, GuidanceFiles, folder_of, is_instructions
from lib.evidence.tree import LARGEST_FILE

TaskKind = Literal["review", "edit", "other"]

_MOST_FILES_READ, _MOST_BYTES_READ = 1000, 20 << 20

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_ONLY_A_POINTER = re.compile(r"@?(\.{1,2}/)*(AGENTS|CLAUDE)\.md")
_NAMES_IN_EXCLUDE_AGENT = {"review": {"code-review"}, "edit": {"coding-agent", "cloud-agent"}}


@dataclass(frozen=True)
class Scope:
    """What a task is about, which decides the guidance that it gets. A replay stores this."""

    kind: TaskKind = "other"
    """A review gets nothing that is only for files outside `changed`. Other tasks can turn to any
    file, so they are offered the rest too."""
    changed: Sequence[str] = ()
    """The paths that a pull request changes."""
    review_paths: Mapping[str, str] = field(default_factory=dict)
    """`review.paths` of config.yml, which maps a glob to a text."""


@dataclass(frozen=True)
class Text:
    origin: str
    body: str
    where: str = ""
    """The files that it is for, in words. It is empty for the whole repository."""
    applies: bool = True
    """True if we know that it applies to this task. Otherwise the model decides."""


def choose(found: GuidanceFiles | None, scope: Scope) -> tuple[list[Text], dict[str, str], int]:
    """Return the texts, the skills' files by path, and how many files were too much to read."""
    contents, unread = _read(found, scope) if found else ({}, 0)
    skills = {path: text for path, text in contents.items() if path.startswith(SKILLS)}
    texts = [*_texts({p: text for p, text in contents.items() if p not in skills}, scope)]
    return _without_repeats(texts), skills, unread


def _read(found: GuidanceFiles, scope: Scope) -> tuple[dict[str, str], int]:
    """Return the text of each file that may matter, and how many were too much to read."""
    concerned = _folders_above(scope.changed)

    def is_elsewhere(path: str) -> bool:
        return folder_of(path) not in concerned

    wanted = [path for path in found.sizes if scope.kind != "review" or not is_elsewhere(path)]
    wanted.sort(key=lambda p: (p.startswith(SKILLS), is_elsewhere(p), p.count("/"), p))
    chosen, room = list[str](), _MOST_BYTES_READ
    for path in wanted:
        if found.sizes[path] <= min(room, LARGEST_FILE) and len(chosen) < _MOST_FILES_READ:
            chosen.append(path)
            room -= found.sizes[path]
    texts = zip(chosen, map(decoded, found.read(chosen)), strict=True)
    # A skill may come with pictures or programs, which are no guidance.
    return {path: text for path, text in texts if "\x00" not in text}, len(wanted) - len(chosen)


def _folders_above(paths: Sequence[str]) -> set[str]:
    return {"", *(path[: slash.start()] for path in paths for slash in re.finditer("/", path))}


def _texts(contents: Mapping[str, str], scope: Scope) -> Iterator[Text]:
    concerned = _folders_above(scope.changed)
    for glob, body in scope.review_paths.items():
        yield from _for_globs("review.paths in config.yml", body, split_globs(glob), scope)
    for path, body in contents.items():
        if is_instructions(path):
            yield from _instructions(path, body, scope)
        elif folder := folder_of(path):
            yield Text(path, body, f"files under {folder}/", folder in concerned)
        else:
            yield Text(path, body)


def _instructions(path: str, text: str, scope: Scope) -> Iterator[Text]:
    """Read one of Copilot's path-specific files, and yield it unless it is not for this task."""
    header = _FRONT_MATTER.match(text)
    front_matter, body = (header[1], text[header.end() :]) if header else ("", text)
    excluded = {name.lower() for name in _values(front_matter, "excludeAgent")}
    kinds = {kind for kind, names in _NAMES_IN_EXCLUDE_AGENT.items() if names & excluded}
    if scope.kind in kinds or kinds == _NAMES_IN_EXCLUDE_AGENT.keys():
        return
    if globs := _values(front_matter, "applyTo"):
        yield from _for_globs(path, body, globs, scope)
    else:  # Copilot does not apply such a file by itself either
        about = ", ".join(_values(front_matter, "description")) or "what its name says"
        yield Text(path, body, f"work on this subject: {about}", applies=False)


def _values(front_matter: str, key: str) -> list[str]:
    """Return the items under a key, whether they are written with commas or as a YAML list.

    We use no YAML parser, because Copilot accepts `applyTo: **/*.py`, which is not valid YAML.
    """
    entry = re.search(rf"(?im)^{key}[ \t]*:(.*(?:\n(?:[-\]# \t].*)?$)*)", front_matter)
    value = re.sub(r"(?m)(^|[ \t])#.*", "", entry[1]).strip() if entry else ""
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    return split_globs(re.sub(r"(?m)\A[>|][+-]?$|^[ \t]*- ", "", value))


def _for_globs(origin: str, body: str, globs: list[str], scope: Scope) -> Iterator[Text]:
    if {"*", "**", "**/*"}.issuperset(globs):
        yield Text(origin, body)
        return
    where = f"files that match {', '.join(globs)}"
    try:
        matches = lenient_matcher(globs)
    except (ValueError, re.error):  # we cannot tell where it applies, so the model decides
        yield Text(origin, body, where, applies=False)
        return
    applies = any(map(matches, scope.changed))
    if applies or scope.kind != "review":
        yield Text(origin, body, where, applies)


def _without_repeats(texts: list[Text]) -> list[Text]:
    """Drop copies, links and one-line pointers such as `@AGENTS.md`. What applies comes first."""
    kept, seen = [], set[tuple[str, str]]()
    for text in sorted(texts, key=lambda text: (not text.applies, bool(text.where))):
        words = " ".join(text.body.split())
        is_repeat = (words, "") in seen or (words, text.where) in seen
        if words and not is_repeat and not _ONLY_A_POINTER.fullmatch(words):
            seen.add((words, text.where))
            kept.append(text)
    return kept
