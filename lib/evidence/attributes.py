"""Ask git what a commit's .gitattributes say about some paths."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from lib.git.commit import Commit, Entry

ATTRIBUTES_FILE = ".gitattributes"
_NOT_MARKED = ("unspecified", "unset", "false")
_MOST_NAMED = 200  # with more paths than this, we list the whole tree and keep git's command short


def marked_generated(commit: Commit, paths: Collection[str]) -> set[str]:
    """Those of `paths` that have `linguist-generated`. They need not exist in the commit."""
    found = _attributes(commit, paths, ["linguist-generated"], {})
    return {path for path, (value,) in found.items() if value.lower() not in _NOT_MARKED}


def under_lfs(commit: Commit, paths: Collection[str]) -> set[str]:
    """Those of `paths` whose content Git LFS stores."""
    found = _attributes(commit, paths, ["filter"], {})
    return {path for path, (value,) in found.items() if value == "lfs"}


def stored_with_lf(
    commit: Commit, paths: Collection[str], changed: Mapping[str, bytes | None]
) -> set[str]:
    """Those of `paths` in which `git add` would turn CRLF into LF, once `changed` is applied.

    `eol=crlf` is among them, because it says only how the file is checked out.
    """
    found = set()
    for path, (text, crlf, eol) in _attributes(
        commit, paths, ["text", "crlf", "eol"], changed
    ).items():
        is_text = crlf if text == "unspecified" else text  # `crlf` is the older name of `text`
        if is_text in ("set", "auto", "input") or (is_text != "unset" and eol in ("lf", "crlf")):
            found.add(path)
    return found


def _attributes(
    commit: Commit,
    paths: Collection[str],
    names: Sequence[str],
    changed: Mapping[str, bytes | None],
) -> dict[str, list[str]]:
    """The values of `names` for each path. It is empty if no .gitattributes bears on any."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    wanted = {str(folder / ATTRIBUTES_FILE) for folder in folders}
    files = [entry for entry in _plain_files(commit, wanted) if entry.path not in changed]
    written = {path: data for path, data in changed.items() if path in wanted and data}
    if not files and not written:
        return {}
    # Before version 2.40 git reads attributes only from the index or from a folder, and only in a
    # folder does it understand a file that starts with a byte order mark.
    with TemporaryDirectory(dir=commit.git.folder.parent) as name:
        tree = Path(name) / "tree"
        commit.export(files, tree)
        for path, data in written.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_bytes(data)
        # Our own git directory overrules `filter`, `text` and `eol`, so we ask in an empty one.
        empty = f"--git-dir={name}/git"
        commit.git(empty, "init", "--quiet", "--bare", "--template=")
        answer = commit.git(
            *(empty, f"--work-tree={tree}", "check-attr", "-z", "--stdin", *names),
            stdin=b"".join(os.fsencode(path) + b"\0" for path in set(paths)),
            config={"core.ignoreCase": "false"},
        )
    fields, found = os.fsdecode(answer).split("\0")[:-1], dict[str, list[str]]()
    for path, value in zip(fields[::3], fields[2::3], strict=True):
        found.setdefault(path, []).append(value)
    return found


def _plain_files(commit: Commit, wanted: Collection[str]) -> list[Entry]:
    if not wanted:
        return []
    found = commit.files(*wanted) if len(wanted) <= _MOST_NAMED else commit.files()
    return [entry for entry in found if entry.path in wanted and entry.mode != "120000"]
