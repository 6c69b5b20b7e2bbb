"""The difference between two commits, file by file, from git."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from lib.evidence.changed_files import changed_files
from lib.evidence.comparing import MOST_LINES, compare
from lib.evidence.file_diff import DiffLine, FileDiff, Hunk
from lib.git.commit import Commit

__all__ = ["DiffLine", "FileDiff", "Hunk", "file_diffs"]


def file_diffs(
    base: Commit,
    head: Commit,
    *,
    only: Callable[[str], bool] = lambda path: True,
    in_full: bool = False,
) -> Iterator[FileDiff]:
    """Yield the diff of each changed file whose old or new path `only` accepts.

    Notebooks come without their outputs, and a file that would take us past `MOST_LINES` comes as
    `too long`, with no hunks. Code that must check every line turns both off with `in_full`.
    """
    files = [file for file in changed_files(base, head) if only(file.path) or only(file.old.path)]
    room = MOST_LINES
    for file, patch in compare(head, files, in_full):
        if in_full or patch.rows <= room:
            room -= patch.rows
            yield file.diff(patch)
        else:
            yield replace(file.diff(), kind="too long")
