"""Turn the new contents of files into edits, or refuse them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from lib.editing.lines import exact_splices, splices
from lib.editing.moves import sources_of
from lib.editing.notebooks import in_the_form_of, is_notebook, is_valid
from lib.evidence.attributes import stored_with_lf, under_lfs
from lib.evidence.tree import LARGEST_FILE
from lib.git.commit import Commit
from lib.git.writing import FileEdit

PLAIN, EXECUTABLE, _LINK, _SUBMODULE = "100644", "100755", "120000", "160000"
LINK, TOO_LARGE = "it is a link, or no plain file", "it is over 5 MB"
LFS = "it is stored in Git LFS"
# Some file system reads each of these as another name, such as .git.
_ODD_NAME = re.compile(r"\\|[. ](/|$)|~[0-9](/|$)|(^|/)\.git:", re.IGNORECASE)
_SCRIPT = re.compile(rb"#!(?!\[)")  # in Rust, #![ starts an attribute
_CRLF = b"\r\n"


class EditRefused(Exception):
    """We will not make this change to a file. We wrote the reason, so it is safe to post."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def file_edits(
    start: Commit, contents: Mapping[str, bytes | None], earlier: Sequence[FileEdit], exact: bool
) -> tuple[list[FileEdit], dict[str, str]]:
    """Return the edits that give each path its content, and the reason for each refused path.

    None deletes a file. A new file was moved if it resembles a deleted one, or if the `earlier`
    edits say so. A file keeps its line ends and its BOM, unless its content is `exact`.
    """
    modes, refused = start.modes(), dict[str, str]()
    for path, new in contents.items():
        try:
            _check(path, new, modes)
        except EditRefused as refusal:
            refused[path] = refusal.reason
    refused |= dict.fromkeys(under_lfs(start, contents.keys() - refused.keys()), LFS)
    contents = {path: new for path, new in contents.items() if path not in refused}
    old = {path: start.read(path) or b"" for path in contents if path in modes}
    added = {path: new for path, new in contents.items() if path not in old and new is not None}
    deleted = {path: old[path] for path in old if contents[path] is None}
    sources = sources_of(added, deleted, {edit.path: edit.source for edit in earlier})
    old |= {path: old[source] for path, source in sources.items()}
    gain_crlf = [
        path
        for path, new in contents.items()
        if _CRLF in (new or b"") and _CRLF not in old.get(path, b"")
    ]
    with_lf, edits = stored_with_lf(start, gain_crlf, contents), list[FileEdit]()
    for path, new in sorted(contents.items()):
        source = sources.get(path, "")
        data = new.replace(_CRLF, b"\n") if new and path in with_lf else new
        mode = modes.get(path) or _new_mode(new or b"", old.get(path, b""), modes.get(source))
        try:
            edits += filter(None, [_edit(path, source, mode, old.get(path), data, exact)])
        except EditRefused as refusal:
            refused[path] = refusal.reason
    return edits, refused


def _new_mode(new: bytes, before_the_move: bytes, old_mode: str | None) -> str:
    is_new_script = _SCRIPT.match(new) and not _SCRIPT.match(before_the_move)
    return EXECUTABLE if is_new_script else old_mode or PLAIN


def _check(path: str, new: bytes | None, modes: Mapping[str, str]) -> None:
    parts = PurePosixPath(path)
    if not path.isprintable() or _ODD_NAME.search(path):
        raise EditRefused("its name is not safe on every system")
    if parts.name.lower() == ".gitmodules" or any(
        modes.get(str(part)) == _SUBMODULE for part in (parts, *parts.parents)
    ):
        raise EditRefused("it changes a submodule")
    if modes.get(path) == _LINK:
        raise EditRefused(LINK)
    if len(new or b"") > LARGEST_FILE:
        raise EditRefused(TOO_LARGE)


def _edit(
    path: str, source: str, mode: str, old: bytes | None, new: bytes | None, exact: bool
) -> FileEdit | None:
    if old == new and not source:
        return None
    if b"\0" in (old or b"") or b"\0" in (new or b""):
        raise EditRefused("it is a binary file")
    if new is None:
        return FileEdit(path, "", [])
    if is_notebook(path):
        new = new if exact else in_the_form_of(old or b"", new)
        if not is_valid(new) and (not old or is_valid(old)):
            raise EditRefused("it would not be a valid notebook")
    try:
        changed = (exact_splices if exact else splices)(old or b"", new)
    except UnicodeDecodeError:
        raise EditRefused("it is a binary file, or a line that changes is not UTF-8") from None
    return FileEdit(path, mode, changed, source) if changed or source or old is None else None
