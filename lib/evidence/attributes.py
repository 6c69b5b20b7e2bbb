"""Ask git which files a commit's .gitattributes mark as generated."""

import os
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from lib.git.commit import Commit, Entry

_NOT_MARKED = ("unspecified", "unset", "false")
_MOST_NAMED = 200  # with more paths than this, we list the whole tree and keep git's command short


def marked_generated(commit: Commit, paths: Collection[str]) -> set[str]:
    """Those of `paths` that have `linguist-generated`. They need not exist in the commit."""
    if not paths or not (files := _attribute_files(commit, paths)):
        return set()
    # Before version 2.40 git reads attributes only from the index or from a folder, and only in a
    # folder does it understand a file that starts with a byte order mark.
    with TemporaryDirectory(dir=commit.git.folder.parent) as folder:
        commit.export(files, Path(folder))
        answer = commit.git(
            f"--work-tree={folder}",
            *("check-attr", "-z", "--stdin", "linguist-generated"),
            stdin=b"".join(os.fsencode(path) + b"\0" for path in paths),
            config={"core.ignoreCase": "false"},
        )
    fields = os.fsdecode(answer).split("\0")[:-1]
    values = zip(fields[::3], fields[2::3], strict=True)
    return {path for path, value in values if value.lower() not in _NOT_MARKED}


def _attribute_files(commit: Commit, paths: Collection[str]) -> list[Entry]:
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    wanted = {str(folder / ".gitattributes") for folder in folders}
    found = commit.files(*wanted) if len(wanted) <= _MOST_NAMED else commit.files()
    return [entry for entry in found if entry.path in wanted and entry.mode != "120000"]
