"""Read the files that a command has left. They are untrusted, so no link is followed."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from lib.isolation.interface import LARGEST_READ, NO_PLAIN_FILE


def digest(tree: Path, path: str) -> str | None:
    """None if nothing is there."""
    try:
        with _plain_file(tree, path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > LARGEST_READ:  # it may be a terabyte of holes
                return f"{status.st_size} bytes, changed at {status.st_ctime_ns}"
            return hashlib.sha256(file.read()).hexdigest()
    except FileNotFoundError:
        return None
    except OSError:
        return NO_PLAIN_FILE


def read(tree: Path, path: str) -> bytes | None:
    try:
        with _plain_file(tree, path) as file:
            content = file.read(LARGEST_READ + 1)
    except OSError:
        return None
    return content if len(content) <= LARGEST_READ else None


@contextmanager
def _plain_file(tree: Path, path: str) -> Iterator[IO[bytes]]:
    """Walk down one name at a time. O_PATH opens a link or a pipe without using it."""
    names = path.split("/")
    if "\0" in path or {"", ".", ".."} & {*names}:
        raise FileNotFoundError(path)
    with ExitStack() as stack:
        held = None
        for name in (str(tree), *names):
            try:
                held = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=held)
            except NotADirectoryError:
                raise FileNotFoundError(path) from None
            stack.callback(os.close, held)
            mode = os.fstat(held).st_mode
            if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                raise OSError(errno.ELOOP, NO_PLAIN_FILE)
        with Path(f"/proc/self/fd/{held}").open("rb") as file:
            yield file
