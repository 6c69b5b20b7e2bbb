"""Turn changed files into patches, a few megabytes at a time.

git needs hundreds of megabytes to compare a file of millions of lines. So we look at each file
first, and ask git only about those that were edited and that someone could read.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lib.evidence.changed_files import SUBMODULE, ChangedFile, blobs_of
from lib.evidence.file_kinds import is_media, is_pointer
from lib.evidence.notebook_patch import NotebookPatch
from lib.evidence.notebooks import NotebookReader
from lib.evidence.patches import Binary, Edited, Patch, Replaced, count_lines
from lib.git.command import Git
from lib.git.commit import Commit

MOST_LINES = 100_000
"""How many lines we build for one change."""
_LARGEST_TEXT = 5 * 2**20
_BYTES_AT_ONCE = 4 * 2**20
_SEARCHED_FOR_NUL = 8000  # as git does


class _Blobs(NamedTuple):
    """Two versions of a text that git has to compare."""

    old: str
    new: str


def compare(
    commit: Commit, files: Sequence[ChangedFile], in_full: bool = False
) -> Iterator[tuple[ChangedFile, Patch]]:
    """Yield each file with its patch, in the order given.

    With `in_full`, a notebook keeps its outputs, and git compares a file however much it grew.
    """
    reader = NotebookReader()
    for batch in _batches(files):
        notebooks = {file for file in batch if not in_full and _is_notebook(file, reader)}
        needed = [
            blob
            for file in batch
            if file in notebooks or not _is_too_large(file)
            for blob in blobs_of(file)
        ]
        loaded = dict(zip((blob.sha for blob in needed), commit.contents(needed), strict=True))
        texts = [_texts(file, loaded) for file in batch]
        plans = [
            (_notebook(commit.git, reader, old, new) if file in notebooks else None)
            or _ordinary(file, old, new, in_full)
            for file, (old, new) in zip(batch, texts, strict=True)
        ]
        edits = iter(_edits(commit.git, [plan for plan in plans if isinstance(plan, _Blobs)]))
        for file, (old, new), plan in zip(batch, texts, plans, strict=True):
            patch = next(edits) if isinstance(plan, _Blobs) else plan
            patch.is_pointer = is_pointer(old if file.status == "deleted" else new)
            yield file, patch


def _batches(files: Sequence[ChangedFile]) -> Iterator[list[ChangedFile]]:
    batch, size = list[ChangedFile](), 0
    for file in files:
        batch.append(file)
        size += file.old.size + file.new.size
        if size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _is_too_large(file: ChangedFile) -> bool:
    return any(blob.size > _LARGEST_TEXT for blob in blobs_of(file))


def _is_notebook(file: ChangedFile, reader: NotebookReader) -> bool:
    return (
        file.kind == "file"
        and file.status != "changed in type"
        and not file.keeps_its_content
        and all(side.path.lower().endswith(".ipynb") for side in (file.old, file.new))
        and reader.admit(file.old.size, file.new.size)
    )


def _texts(file: ChangedFile, loaded: dict[str, bytes]) -> tuple[bytes, bytes]:
    if file.keeps_its_content:
        return b"", b""
    old, new = (
        f"Subproject commit {side.sha}\n".encode()
        if side.mode == SUBMODULE
        else loaded.get(side.sha, b"")
        for side in (file.old, file.new)
    )
    return old, new


def _ordinary(file: ChangedFile, old: bytes, new: bytes, in_full: bool) -> Patch | _Blobs:
    if _is_too_large(file) or any(b"\0" in text[:_SEARCHED_FOR_NUL] for text in (old, new)):
        return Binary(is_media(file.path, new))
    whole = Replaced(old, new)
    if not old or not new or file.kind != "file" or file.status == "changed in type":
        return whole
    if not in_full and abs(whole.rows - 2 * count_lines(old)) > MOST_LINES:
        return whole  # the difference in length alone is more than we would build
    return _Blobs(file.old.sha, file.new.sha)


def _notebook(git: Git, reader: NotebookReader, old: bytes, new: bytes) -> Patch | None:
    """Return None if the file has to be treated like any other."""
    if not (after := reader.read(new)) or not (before := reader.read(old)):
        return None
    if any(
        len(book.text) > _LARGEST_TEXT or len(book.numbers) > MOST_LINES for book in (before, after)
    ):
        return None
    texts = before.comparable(), after.comparable()
    if texts[0] == texts[1]:
        return NotebookPatch(before, after, Patch())
    if not all(texts):
        return NotebookPatch(before, after, Replaced(*texts))
    shas = (git("hash-object", "-w", "--stdin", stdin=text).decode().strip() for text in texts)
    return NotebookPatch(before, after, *_edits(git, [_Blobs(*shas)]))


def _edits(git: Git, pairs: list[_Blobs]) -> list[Edited]:
    """Compare all the pairs at once, as two trees whose files have numbers for names.

    No attribute of the repository can apply to those, and no list of paths can get too long.
    """
    if not pairs:
        return []
    listings = (
        "".join(f"100644 blob {sha}\t{number:09}\n" for number, sha in enumerate(side))
        for side in zip(*pairs, strict=True)
    )
    trees = git("mktree", "--batch", stdin="\n".join(listings).encode()).decode().split()
    output = git("diff-tree", "--patch", "--text", "--no-ext-diff", "--no-textconv", *trees)
    patches = output.removesuffix(b"\n").split(b"\ndiff --git ")
    return [Edited(patch[patch.index(b"\n@@ ") :]) for patch in patches]
