"""Find what the maintainers have written for agents, and turn it into the dossier's `guidance/`.

The model starts from `guidance/index.md`, which holds the texts that apply to its task and lists
the others. Claude Code loads a file called AGENTS.md or CLAUDE.md by itself, together with the
files that it imports by `@path`, so no file that we write has such a name.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lib.base.secrets import Secrets
from lib.base.text import count, decoded, one_line
from lib.config.globs import lenient_matcher
from lib.evidence.tree import LARGEST_FILE, Selection
from lib.git.commit import Commit, Entry

INDEX = "guidance/index.md"
TaskKind = Literal["review", "edit", "other"]

_FOLDER_FILES = ("AGENTS.md", "CLAUDE.md")
_COPILOT_FILE = ".github/copilot-instructions.md"
_INSTRUCTIONS = ".github/instructions/"
_SKILLS = ".agents/skills/"
_LINK = "120000"

_MOST_FILES_READ, _MOST_BYTES_READ = 1000, 20 << 20
_MOST_TEXTS, _MOST_SKILLS_LISTED = 100, 50
# These three count characters. Claude Code's Read tool takes about 100,000 at once.
_LONGEST_TEXT, _ROOM_IN_INDEX, _ROOM_IN_ALL = 100_000, 50_000, 500_000
_MOST_GLOBS = 500

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_ONLY_A_POINTER = re.compile(r"@?(\.{1,2}/)*(AGENTS|CLAUDE)\.md")
_NAMES_IN_EXCLUDE_AGENT = {"review": {"code-review"}, "edit": {"coding-agent", "cloud-agent"}}

_OPENING = (
    "# The maintainers' guidance\n\n"
    "Where two texts disagree about a file, the one for the narrower path wins."
)
_CUT = "\n[The rest of this text was cut for its size.]"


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
class GuidanceFiles:
    """The guidance files of a commit or of a local folder, before any of them is read."""

    sizes: Mapping[str, int]
    read: Callable[[Sequence[str]], list[bytes]]
    sha: str = ""

    @classmethod
    def in_commit(cls, commit: Commit) -> "GuidanceFiles":
        entries = {e.path: e for e in _through_links(commit) if _is_guidance(e.path)}
        sizes = {path: entry.size for path, entry in entries.items()}
        return cls(sizes, lambda paths: commit.contents([entries[p] for p in paths]), commit.sha)

    @classmethod
    def in_folder(cls, folder: Path, paths: Sequence[str]) -> "GuidanceFiles":
        """`paths` are the files that git does not ignore. A link counts if it leads to one."""
        root = Path(os.path.realpath(folder))
        allowed = {root / path for path in paths}
        real = {path: Path(os.path.realpath(root / path)) for path in filter(_is_guidance, paths)}
        sizes = {p: to.stat().st_size for p, to in real.items() if to in allowed and to.is_file()}
        return cls(sizes, lambda paths: [real[path].read_bytes() for path in paths])


@dataclass
class Guidance:
    files: dict[str, str] = field(default_factory=dict)
    """The scrubbed text of each file, by its path in the dossier."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the report about what was cut or left out."""


@dataclass(frozen=True)
class _Text:
    origin: str
    body: str
    where: str = ""
    """The files that it is for, in words. It is empty for the whole repository."""
    applies: bool = True
    """True if we know that it applies to this task. Otherwise the model decides."""


def collect(found: GuidanceFiles | None, scope: Scope, secrets: Secrets) -> Guidance:
    """Choose the guidance for one task. The result has no files if there is no guidance."""
    contents, unread = _read(found, scope) if found else ({}, 0)
    skills = {path: text for path, text in contents.items() if path.startswith(_SKILLS)}
    texts = [*_texts({p: text for p, text in contents.items() if p not in skills}, scope)]
    guidance = Guidance()
    listed, in_full = _add_texts(guidance, _without_repeats(texts), unread, secrets)
    listed += _add_skills(guidance, skills, secrets)
    if listed or in_full or guidance.notes:
        parts = [_OPENING, *guidance.notes, "\n".join(listed), *in_full]
        guidance.files[INDEX] = secrets.scrub("\n\n".join(filter(None, parts)) + "\n")
    return guidance


def _is_guidance(path: str) -> bool:
    return (
        posixpath.basename(path) in _FOLDER_FILES
        or path == _COPILOT_FILE
        or path.startswith(_SKILLS)
        or _is_instructions(path)
    )


def _is_instructions(path: str) -> bool:
    return path.startswith(_INSTRUCTIONS) and path.endswith(".instructions.md")


def _through_links(commit: Commit) -> Iterator[Entry]:
    """Yield the commit's files. A link that may be guidance is replaced by the files it names.

    AGENTS.md is often a link to CLAUDE.md. A link out of the commit, or to a link, gives nothing.
    """
    entries = commit.files()
    files = [entry for entry in entries if entry.mode != _LINK]
    links = [
        entry
        for entry in entries
        if entry.mode == _LINK and entry.size <= LARGEST_FILE
        if _is_guidance(entry.path) or f"{entry.path}/".startswith((_SKILLS, _INSTRUCTIONS))
    ]
    yield from files
    for link, named in zip(links, commit.contents(links), strict=True):
        beside_link = posixpath.join(posixpath.dirname(link.path), os.fsdecode(named))
        target = posixpath.normpath(beside_link)
        for file in files:
            if file.path.startswith(target) and f"{file.path}/".startswith(f"{target}/"):
                yield file._replace(path=link.path + file.path.removeprefix(target))


def _read(found: GuidanceFiles, scope: Scope) -> tuple[dict[str, str], int]:
    """Return the text of each file that may matter, and how many were too much to read."""
    concerned = _folders_above(scope.changed)

    def is_elsewhere(path: str) -> bool:
        return _folder_of(path) not in concerned

    wanted = [path for path in found.sizes if scope.kind != "review" or not is_elsewhere(path)]
    wanted.sort(key=lambda p: (p.startswith(_SKILLS), is_elsewhere(p), p.count("/"), p))
    chosen, room = list[str](), _MOST_BYTES_READ
    for path in wanted:
        if found.sizes[path] <= min(room, LARGEST_FILE) and len(chosen) < _MOST_FILES_READ:
            chosen.append(path)
            room -= found.sizes[path]
    texts = zip(chosen, map(decoded, found.read(chosen)), strict=True)
    # A skill may come with pictures or programs, which are no guidance.
    return {path: text for path, text in texts if "\x00" not in text}, len(wanted) - len(chosen)


def _folder_of(path: str) -> str:
    """Return the folder that an AGENTS.md or CLAUDE.md is for, and "" for any other file."""
    if posixpath.basename(path) not in _FOLDER_FILES or path.startswith(_SKILLS):
        return ""
    folder = posixpath.dirname(path)
    return posixpath.dirname(folder) if posixpath.basename(folder) == ".claude" else folder


def _folders_above(paths: Sequence[str]) -> set[str]:
    return {"", *(path[: slash.start()] for path in paths for slash in re.finditer("/", path))}


def _texts(contents: Mapping[str, str], scope: Scope) -> Iterator[_Text]:
    concerned = _folders_above(scope.changed)
    for glob, body in scope.review_paths.items():
        yield from _for_globs("review.paths in config.yml", body, _split(glob), scope)
    for path, body in contents.items():
        if _is_instructions(path):
            yield from _instructions(path, body, scope)
        elif folder := _folder_of(path):
            yield _Text(path, body, f"files under {folder}/", folder in concerned)
        else:
            yield _Text(path, body)


def _instructions(path: str, text: str, scope: Scope) -> Iterator[_Text]:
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
        yield _Text(path, body, f"work on this subject: {about}", applies=False)


def _values(front_matter: str, key: str) -> list[str]:
    """Return the items under a key, whether they are written with commas or as a YAML list.

    We use no YAML parser, because Copilot accepts `applyTo: **/*.py`, which is not valid YAML.
    """
    entry = re.search(rf"(?im)^{key}[ \t]*:(.*(?:\n(?:[-\]# \t].*)?$)*)", front_matter)
    value = re.sub(r"(?m)(^|[ \t])#.*", "", entry[1]).strip() if entry else ""
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    return _split(re.sub(r"(?m)\A[>|][+-]?$|^[ \t]*- ", "", value))


def _split(value: str) -> list[str]:
    """Split at line ends and commas, but not at a comma between braces. Quotes are dropped."""
    items, depth = [""], 0
    for character in value:
        depth += (character == "{") - (character == "}")
        if character == "\n" or (character == "," and depth <= 0):
            items.append("")
        else:
            items[-1] += character
    return [bare for item in items if (bare := item.strip(" \t\"'"))]


def _for_globs(origin: str, body: str, globs: list[str], scope: Scope) -> Iterator[_Text]:
    if {"*", "**", "**/*"}.issuperset(globs):
        yield _Text(origin, body)
        return
    where = f"files that match {', '.join(globs)}"
    try:
        matches = lenient_matcher(_without_braces(globs))
    except (ValueError, re.error):  # we cannot tell where it applies, so the model decides
        yield _Text(origin, body, where, applies=False)
        return
    applies = any(map(matches, scope.changed))
    if applies or scope.kind != "review":
        yield _Text(origin, body, where, applies)


def _without_braces(globs: list[str]) -> list[str]:
    """Turn `*.{ts,tsx}` into `*.ts` and `*.tsx`. Raise ValueError if that gives too many."""
    waiting, done = list(globs), list[str]()
    while waiting:
        glob = waiting.pop(0)
        if braces := _INNERMOST_BRACES.search(glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            waiting[:0] = [before + choice.strip() + after for choice in braces[1].split(",")]
        else:
            done.append(glob)
        if len(waiting) + len(done) > _MOST_GLOBS:
            raise ValueError("too many globs")
    return done


def _without_repeats(texts: list[_Text]) -> list[_Text]:
    """Drop copies, links and one-line pointers such as `@AGENTS.md`. What applies comes first."""
    kept, seen = [], set[tuple[str, str]]()
    for text in sorted(texts, key=lambda text: (not text.applies, bool(text.where))):
        words = " ".join(text.body.split())
        is_repeat = (words, "") in seen or (words, text.where) in seen
        if words and not is_repeat and not _ONLY_A_POINTER.fullmatch(words):
            seen.add((words, text.where))
            kept.append(text)
    return kept


def _add_texts(
    guidance: Guidance, texts: list[_Text], unread: int, secrets: Secrets
) -> tuple[list[str], list[str]]:
    """Return the index's lines about texts in files of their own, and the texts that it holds."""
    listed, in_full = list[str](), list[str]()
    room, room_in_index, left_out, cut = _ROOM_IN_ALL, _ROOM_IN_INDEX, unread, 0
    for number, text in enumerate(texts, 1):
        # We scrub before we cut, because half a secret would not be recognised.
        whole = secrets.scrub(text.body).strip()
        body = whole[:_LONGEST_TEXT] + _CUT if len(whole) > _LONGEST_TEXT else whole
        if number > _MOST_TEXTS or len(body) > room:
            left_out += 1
            continue
        room, cut = room - len(body), cut + (body != whole)
        about = f"{text.origin}, for {text.where or 'the whole repository'}"
        about = one_line(secrets.scrub(about), 400)
        if text.applies and len(body) <= room_in_index:
            room_in_index -= len(body)
            in_full.append(f"## From {about}\n\n{body}")
        else:
            name = f"guidance/{number}.txt"
            guidance.files[name] = f"From {about}\n\n{body}\n"
            when = "Read" if text.applies else "If it bears on your task, read"
            listed.append(f"- {when} `{name}`: {about}")
    if cut:
        guidance.notes.append(
            f"The model got only the first {_LONGEST_TEXT:,} characters of "
            f"{count(cut, 'guidance file')}."
        )
    if left_out:
        guidance.notes.append(
            f"The model did not get {count(left_out, 'guidance file')} over the size limit."
        )
    return listed, in_full


def _add_skills(guidance: Guidance, skills: Mapping[str, str], secrets: Secrets) -> list[str]:
    """Skills keep their paths, because their files refer to each other. Return the index lines."""
    listed = []
    for path, text in skills.items():
        name = path + ".txt" if re.search(r"(?i)/(agents|claude)\.md$", path) else path
        if Selection().takes(name, 0) and ".." not in name.split("/"):
            guidance.files[f"guidance/{name}"] = secrets.scrub(text)
            if path.endswith("/SKILL.md") or posixpath.dirname(path) + "/" == _SKILLS:
                listed.append(f"- If it bears on your task, read the skill `guidance/{name}`")
    if skills and not 0 < len(listed) <= _MOST_SKILLS_LISTED:
        return [f"- Look for the skills that bear on your task under `guidance/{_SKILLS}`"]
    return listed
