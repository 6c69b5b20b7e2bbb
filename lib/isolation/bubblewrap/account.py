"""Whose rights a command has on the machine.

In a user namespace root has no capabilities, but still owns root's files and the devices. So
commands that root starts run as `nobody`. Anybody else's run as that user.
"""

import os
import stat
from pathlib import Path
from typing import Any

NOBODY = 65534


def is_root() -> bool:
    return os.geteuid() == 0


def process_options() -> dict[str, Any]:
    """The arguments for Popen that give up root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if is_root() else {}


def ids() -> tuple[int, int]:
    return (NOBODY, NOBODY) if is_root() else (os.geteuid(), os.getegid())


def closed_folder_above(path: Path) -> Path | None:
    """The folder that keeps the commands' user from reaching `path`, if there is one."""
    above = reversed(path.parents) if is_root() else ()
    return next((folder for folder in above if not folder.stat().st_mode & stat.S_IXOTH), None)
