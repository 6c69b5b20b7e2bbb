"""Choose how many model calls fit at once in this machine's memory.

The chart has the same rule, in `agents.concurrentCalls`, and a test compares the two.
"""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_MIB = 1 << 20
_FOR_ALL_CALLS = 384 * _MIB
_FOR_EACH_CALL = 128 * _MIB
"""bench/call_memory.py measures about 30 MiB. The rest is for git, long logs and large diffs."""
_FOR_EACH_CHECKOUT = 256 * _MIB
_MOST_CALLS = 8
"""Past this, only the operator knows whether the model's rate limit leaves room."""


@dataclass(frozen=True)
class Room:
    size: int
    """The bytes that we may use."""
    meaning: str
    temp_is_in_memory: bool

    @property
    def calls(self) -> int:
        each = _FOR_EACH_CALL + (_FOR_EACH_CHECKOUT if self.temp_is_in_memory else 0)
        return max(1, min(_MOST_CALLS, (self.size - _FOR_ALL_CALLS) // each))

    def __str__(self) -> str:
        temp = ", and the temp folder is in memory too" if self.temp_is_in_memory else ""
        return f"{self.meaning} is {self.size // _MIB} MiB{temp}"


def room_here(root: Path = Path("/")) -> Room:
    """Half of the machine, which runs other things too, or a container's limit if that is less.

    `root` is the folder that holds /proc and /sys.
    """
    half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    limit, in_memory = min(_limits(root), default=half), _temp_is_in_memory(root)
    if limit < half:
        return Room(limit, "this container's memory limit", in_memory)
    return Room(half, "half of this machine's memory", in_memory)


def _limits(root: Path) -> Iterator[int]:
    """The limits of our control group and of those above it, under cgroup v2 or v1."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        folder = root / "sys/fs/cgroup" / controllers
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(name.lstrip("/"))
        for each in (group, *group.parents):
            if (limit := _read(folder / each / file).strip()).isdecimal():
                yield int(limit)


def _temp_is_in_memory(root: Path) -> bool:
    kinds = {}
    for line in _read(root / "proc/self/mounts").splitlines():
        _, where, kind, *_ = line.split(" ")
        kinds[Path(where.replace(r"\040", " "))] = kind
    try:
        temp = Path(tempfile.gettempdir()).resolve()
    except OSError:  # no temp folder can be written
        return False
    nearest = next((kinds[each] for each in (temp, *temp.parents) if each in kinds), "")
    return nearest in ("tmpfs", "ramfs")


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:  # macOS has none of these files
        return ""
