"""Refuse a change after which the repository would not check out properly."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import PurePosixPath

from lib.editing.copy import Refusal
from lib.editing.files import LFS
from lib.evidence.attributes import ATTRIBUTES_FILE, under_lfs
from lib.evidence.diff import FileDiff
from lib.git.commit import Commit

_CLASH = "its name, or a folder's, differs from another only in letter case or Unicode form"


def check_names(files: Sequence[FileDiff], head: Commit) -> Iterator[Refusal]:
    """macOS or Windows takes two such names for one. A clash that was there before may stay."""
    if not (added := {file.path for file in files if file.status in ("added", "renamed")}):
        return
    old = _with_folders(head.modes().keys() - added)
    spellings = Counter(map(_folded, old | _with_folders(added)))
    for path in sorted(added):
        if any(spellings[_folded(name)] > 1 for name in _with_folders([path]) - old):
            yield Refusal(_CLASH, path)


def check_lfs(files: Sequence[FileDiff], start: Commit, head: Commit) -> Iterator[Refusal]:
    """Apply the change's own .gitattributes. `file_edits` has applied those of `start`."""
    paths = {path for file in files for path in (file.path, file.old_path)}
    if not (edited := sorted(p for p in paths if PurePosixPath(p).name == ATTRIBUTES_FILE)):
        return
    yield from (Refusal(LFS, path) for path in sorted(under_lfs(head, paths)))
    others = head.modes().keys() - paths
    if under_lfs(start, others) != under_lfs(head, others):
        yield Refusal("it changes which files are stored in Git LFS", edited[0])


def _with_folders(paths: Iterable[str]) -> set[str]:
    return {name for path in paths for name in accumulate(path.split("/"), "{}/{}".format)}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
