"""Measure the disk and the memory that a box uses. bubblewrap itself limits neither."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from lib.base.stopping import raise_if_stopping
from lib.isolation.bubblewrap.scratch import Scratch
from lib.isolation.interface import Limit
from lib.isolation.tree import BLOCK

MOST_PROCESSES = 4096
"""Threads count too."""
_SHORTEST_PAUSE = 0.25
_DEEPEST = 100


class _TooDeep(Exception):
    """Folders are nested so deeply that we cannot measure them."""


class Meter:
    def __init__(self, first: psutil.Process, scratch: Scratch, memory_mb: int) -> None:
        """`first` is the box's process 1."""
        self._first, self._scratch, self._memory_mb = first, scratch, memory_mb
        self._due = time.monotonic() + _SHORTEST_PAUSE

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def limit_reached(self) -> Limit:
        began, processes = time.monotonic(), []
        with suppress(psutil.Error):
            processes = self._first.children(recursive=True)
        if sum(map(_memory, processes)) > self._memory_mb << 20:
            return "memory"
        if self._is_disk_full(processes):
            return "disk"
        # A large tree is measured less often, so that measuring takes a quarter of a core at most.
        self._due = time.monotonic() + max(_SHORTEST_PAUSE, 3 * (time.monotonic() - began))
        return ""

    def _is_disk_full(self, processes: list[psutil.Process]) -> bool:
        room, seen = self._scratch.room, set()
        try:
            for files in (_deleted_files(processes), _files_under(str(self._scratch.folder))):
                for file in files:
                    # A further hard link takes only a name.
                    is_new = (file.st_dev, file.st_ino) not in seen
                    room -= max(file.st_blocks * 512, BLOCK) if is_new else 256
                    seen.add((file.st_dev, file.st_ino))
                    if room < 0:
                        return True
        except _TooDeep:
            return True
        return False


def _memory(process: psutil.Process) -> int:
    """Pages that several processes share are divided among them."""
    with suppress(psutil.Error):
        return int(process.memory_full_info().pss)
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _deleted_files(processes: list[psutil.Process]) -> Iterator[os.stat_result]:
    """A file that has no name takes room for as long as it is open."""
    for process in processes:
        with suppress(OSError):
            for opened in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(OSError):
                    if not (file := opened.stat()).st_nlink:
                        yield file


def _files_under(name: str, parent: int | None = None, depth: int = 0) -> Iterator[os.stat_result]:
    """A command may be swapping folders for links meanwhile, so we hold each folder open."""
    raise_if_stopping()
    if depth > _DEEPEST:
        raise _TooDeep
    try:
        folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except OSError:
        return
    held, mode = Path(f"/proc/self/fd/{folder}"), stat.S_IMODE(os.fstat(folder).st_mode)
    is_locked = not os.access(held, os.R_OK | os.X_OK)
    try:
        with suppress(OSError):
            if is_locked:
                held.chmod(mode | stat.S_IRUSR | stat.S_IXUSR)
            with os.scandir(held) as entries:
                for entry in entries:
                    with suppress(OSError):
                        yield entry.stat(follow_symlinks=False)
                        if entry.is_dir(follow_symlinks=False):
                            yield from _files_under(entry.name, folder, depth + 1)
    finally:
        if is_locked:
            with suppress(OSError):
                held.chmod(mode)
        os.close(folder)
