"""The one folder of the machine that a box can write to: its tree, its HOME and its temp folder."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lib.isolation.bubblewrap import account
from lib.isolation.interface import NoIsolation

TREE, HOME = "/work", "/home/box"
_PREFIX = "agent-box-"
WRITABLE = {"tree": TREE, "home": HOME, "tmp": "/tmp", "shm": "/dev/shm"}


@dataclass(frozen=True)
class Scratch:
    folder: Path
    """Only the folders in it are mounted, so what lies beside them is safe from commands."""

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def mounts(self) -> list[str]:
        binds = (("--bind", str(self.folder / name), at) for name, at in WRITABLE.items())
        return ["--proc", "/proc", "--dev", "/dev", *(word for bind in binds for word in bind)]

    def hand_over(self) -> None:
        """Give everything to the user that commands run as. Call it before any foreign command."""
        if not account.is_root():
            return
        try:
            for folder, folders, files in os.walk(self.folder):
                for name in (".", *folders, *files):
                    os.lchown(f"{folder}/{name}", *account.ids())
        except OSError as error:
            raise NoIsolation(
                f"root cannot give files to the user nobody here ({error.strerror}). Run the "
                "agents as an ordinary user."
            ) from None


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    parent = Path(tempfile.gettempdir()).resolve()
    if account.closed_folder_above(parent / _PREFIX):
        parent = Path("/tmp")
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(folder, fcntl.LOCK_EX):
        try:
            for name in WRITABLE:
                (folder / name).mkdir()
            yield Scratch(folder)
        finally:
            _remove(folder)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    """The lock shows that a box is in use. The kernel frees it if our process is killed."""
    with ExitStack() as stack:
        held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, held)
        fcntl.flock(held, how)
        yield


def _remove_abandoned(parent: Path) -> None:
    """Remove the boxes of runs that were killed. An empty one may be about to get its lock."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == account.ids()[0] and any(folder.iterdir()):
                with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    _remove(folder)


def _remove(folder: Path) -> None:
    """Unlike shutil.rmtree, these programs manage any depth of folders. They follow no link."""
    script = 'rm -rf "$1" || { chmod -R u+rwX "$1"; rm -rf "$1"; }'
    path = f"{os.defpath}:/run/current-system/sw/bin"
    command = ["/bin/sh", "-c", f"{{ {script}; }} 2>/dev/null", "sh", str(folder)]
    subprocess.run(command, env={"PATH": path}, check=False, start_new_session=True)
