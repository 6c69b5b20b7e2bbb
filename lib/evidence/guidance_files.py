"""Which files of a commit or of a local folder are guidance, and for which folder."""

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lib.evidence.tree import LARGEST_FILE
from lib.git.commit import Commit, Entry

_FOLDER_FILES = ("AGENTS.md", "CLAUDE.md")
_COPILOT_FILE = ".github/copilot-instructions.md"
_INSTRUCTIONS = ".github/instructions/"
SKILLS = ".agents/skills/"
_LINK = "120000"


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


def _is_guidance(path: str) -> bool:
    return (
        posixpath.basename(path) in _FOLDER_FILES
        or path == _COPILOT_FILE
        or path.startswith(SKILLS)
        or is_instructions(path)
    )


def is_instructions(path: str) -> bool:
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
        if _is_guidance(entry.path) or f"{entry.path}/".startswith((SKILLS, _INSTRUCTIONS))
    ]
    yield from files
    for link, named in zip(links, commit.contents(links), strict=True):
        beside_link = posixpath.join(posixpath.dirname(link.path), os.fsdecode(named))
        target = posixpath.normpath(beside_link)
        for file in files:
            if file.path.startswith(target) and f"{file.path}/".startswith(f"{target}/"):
                yield file._replace(path=link.path + file.path.removeprefix(target))


def folder_of(path: str) -> str:
    """Return the folder that an AGENTS.md or CLAUDE.md is for, and "" for any other file."""
    if posixpath.basename(path) not in _FOLDER_FILES or path.startswith(SKILLS):
        return ""
    folder = posixpath.dirname(path)
    return posixpath.dirname(folder) if posixpath.basename(folder) == ".claude" else folder
