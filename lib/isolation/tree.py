"""Write out all of a commit's files for a box: byte for byte, with their modes and links.

`git archive` would obey the repository's `export-ignore` and `export-subst`, so we read the blobs.
"""

import os
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

from lib.base.stopping import raise_if_stopping
from lib.git.commit import Commit, Entry
from lib.isolation.interface import NoIsolation

BLOCK = 4096
"""What even an empty file counts for, so that a limit on bytes also limits the number of files."""
_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"


def write_tar(commit: Commit, out: IO[bytes], most_mb: int) -> None:
    """`out` need not be seekable. The archive names no folder but those of submodules."""
    with tarfile.open(fileobj=out, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        for member, content in _members(commit, most_mb):
            archive.addfile(member, content if member.isfile() else None)


def write_folder(commit: Commit, folder: Path, most_mb: int) -> None:
    """`folder` must be new or empty."""
    folder.mkdir(parents=True, exist_ok=True)
    for member, content in _members(commit, most_mb):
        path = folder / member.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            path.mkdir()
        elif member.issym():
            path.symlink_to(member.linkname)
        else:
            with path.open("xb") as file:
                for start in range(0, member.size, 1 << 20):
                    file.write(content.read(min(1 << 20, member.size - start)))
            path.chmod(member.mode)


def _members(commit: Commit, most_mb: int) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """Each file, with a stream that stands at its first byte. A submodule is an empty folder.

    Links come last, so that nothing can be written through one.
    """
    entries = sorted(commit.files(), key=lambda entry: entry.mode == _LINK)
    submodules = [path for path, mode in commit.modes().items() if mode == _SUBMODULE]
    _check_paths([*submodules, *(entry.path for entry in entries)])
    if sum(max(entry.size, BLOCK) for entry in entries) > most_mb << 20:
        raise NoIsolation(
            f"The repository's files take more than {most_mb} MB. Raise RUNNER_DISK_MB."
        )
    made_at = int(time.time())  # zip, and so a Python wheel, refuses a time before 1980
    with TemporaryFile() as blobs:
        wanted = "".join(f"{entry.sha}\n" for entry in entries).encode()
        commit.git("cat-file", "--batch", stdin=wanted, out=blobs)
        blobs.seek(0)
        for path in submodules:
            folder = tarfile.TarInfo(path)
            folder.type, folder.mode, folder.mtime = tarfile.DIRTYPE, 0o755, made_at
            yield folder, blobs
        for entry in entries:
            raise_if_stopping()
            blobs.readline()  # git prints a header before each file, and a newline after it
            following = blobs.tell() + entry.size + 1
            yield _member(entry, blobs, made_at), blobs
            blobs.seek(following)


def _member(entry: Entry, content: IO[bytes], made_at: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(entry.path)
    member.mtime, member.mode = made_at, 0o755 if entry.mode == _EXECUTABLE else 0o644
    if entry.mode != _LINK:
        member.size = entry.size
        return member
    target = content.read(min(entry.size, BLOCK))
    if not 0 < entry.size < BLOCK or b"\0" in target:
        raise NoIsolation(f"The link {entry.path!r} names no possible path. Remove it.")
    member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(target)
    return member


def _check_paths(paths: list[str]) -> None:
    """git can store paths that it would never check out, such as `../a`, or `a` beside `a/b`."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    seen = set()
    for path in paths:
        is_odd = {"", ".", "..", ".git"} & {*path.lower().split("/")}
        if is_odd or path in folders or path in seen:
            raise NoIsolation(f"git would not check out the path {path!r}. Remove it.")
        seen.add(path)
