"""Turn the new content of one file into an edit, or refuse it."""

import re
from pathlib import PurePosixPath

from lib.editing.lines import exact_splices, splices
from lib.evidence.tree import LARGEST_FILE
from lib.git.commit import Commit
from lib.git.writing import FileEdit

PLAIN, EXECUTABLE, _LINK, _SUBMODULE = "100644", "100755", "120000", "160000"
LINK, TOO_LARGE = "it is a link, or no plain file", "it is over 5 MB"
# Some file system reads each of these as another name, such as .git.
_ODD_NAME = re.compile(r"\\|[. ](/|$)|~[0-9](/|$)|(^|/)\.git:", re.IGNORECASE)


class EditRefused(Exception):
    """We will not make this change to a file. We wrote the reason, so it is safe to post."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def file_edit(start: Commit, path: str, new: bytes | None, exact: bool) -> FileEdit | None:
    """Return the edit that gives `path` the content `new`, or deletes it if `new` is None.

    With `exact`, the result is `new` byte for byte. Otherwise the file keeps its line ends and its
    BOM. Return None if nothing changes.
    """
    modes, parts = start.modes(), PurePosixPath(path)
    mode = modes.get(path, PLAIN)
    if not path.isprintable() or _ODD_NAME.search(path):
        raise EditRefused("its name is not safe on every system")
    if parts.name.lower() == ".gitmodules" or any(
        modes.get(str(part)) == _SUBMODULE for part in (parts, *parts.parents)
    ):
        raise EditRefused("it changes a submodule")
    if mode == _LINK:
        raise EditRefused(LINK)
    if len(new or b"") > LARGEST_FILE:
        raise EditRefused(TOO_LARGE)
    old = start.read(path) if path in modes else None
    if old == new:
        return None
    if b"\0" in (old or b"") or b"\0" in (new or b""):
        raise EditRefused("it is a binary file")
    if new is None:
        return FileEdit(path, "", [])
    try:
        changed = (exact_splices if exact else splices)(old or b"", new)
    except UnicodeDecodeError:
        raise EditRefused("it is a binary file, or a line that changes is not UTF-8") from None
    return FileEdit(path, mode, changed) if changed or old is None else None
