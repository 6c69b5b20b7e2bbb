"""The one folder of the machine that a box can write to: its tree, its HOME and its temp folder."""

import fcntl
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lib.isolation.bubblewrap import account
from lib.isolation.interface import NoIsolation

TREE, HOME = "/work", "/home/box"
WRITABLE = {"tree": TREE, "home": HOME, "tmp": "/tmp", "shm": "/dev/shm"}
_PREFIX = "agent-box-"
# `read` returns when we close the pipe, or when the kernel does because we were killed. In that
# case the box's processes may still be ending. Unlike shutil.rmtree, rm manages any depth.
_REMOVER = """
trap '' HUP INT TERM
read -r nothing
for pause in 0.2 1 5; do
  rm -rf "$1" && exit
  sleep $pause; chmod -R u+rwX "$1"
done
rm -rf "$1"
"""


@dataclass(frozen=True)
class Scratch:
    folder: Path
    """Only the folders in it are mounted, so what lies beside them is safe from commands."""
    room: int
    """The bytes that it may hold."""

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def mounts(self) -> list[str]:
        binds = (("--bind", str(self.folder / name), at) for name, at in WRITABLE.items())
        return [
            *("--proc", "/proc", "--dev", "/dev", "--symlink", "/tmp", "/var/tmp"),
            *(word for bind in binds for word in bind),
        ]

    def hand_over(self) -> None:
        """Give everything to the user that commands run as. Call it before any foreign command."""
        if not account.is_root():
            return
        try:
            for top in WRITABLE:
                for folder, folders, files in os.walk(self.folder / top):
                    for name in (".", *folders, *files):
                        os.lchown(f"{folder}/{name}", *account.ids())
            os.chown(self.folder, 0, account.ids()[1])
            self.folder.chmod(0o710)
        except OSError as error:
            raise NoIsolation(
                f"root cannot give files to the user nobody here ({error.strerror}). Run the "
                "agents as an ordinary user."
            ) from None


@contextmanager
def scratch_folder(most_mb: int) -> Iterator[Scratch]:
    parent = _parent()
    _remove_abandoned(parent)
    folder = parent / f"{_PREFIX}{secrets.token_hex(8)}"
    with _removed_afterwards(folder):
        folder.mkdir(0o700)
        with _locked(folder, fcntl.LOCK_EX):
            for name in WRITABLE:
                (folder / name).mkdir()
            # Our own records and the machine's other programs need some of the disk too.
            yield Scratch(folder, min(most_mb << 20, shutil.disk_usage(folder).free * 9 // 10))


def _parent() -> Path:
    parent = Path(tempfile.gettempdir()).resolve()
    if account.closed_folder_above(parent / _PREFIX):
        parent = Path("/tmp")
    if os.statvfs(parent).f_flag & os.ST_NOEXEC:
        raise NoIsolation(
            f"{parent} is mounted with noexec, so a repository's scripts could not run there. "
            "Set TMPDIR to a folder on another disk."
        )
    return parent


@contextmanager
def _removed_afterwards(folder: Path) -> Iterator[None]:
    """A process of its own removes the folder, so that it goes even if we are killed."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVER, "sh", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": f"{os.defpath}:/run/current-system/sw/bin"},
        cwd="/",
        start_new_session=True,
    ):
        yield


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    """The lock shows that a box is in use. The kernel frees it if our process is killed."""
    with ExitStack() as stack:
        held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, held)
        fcntl.flock(held, how)
        yield


def _remove_abandoned(parent: Path) -> None:
    """Remove the boxes whose removers were killed too. An empty one may be about to be locked."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and any(folder.iterdir()):
                with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB), _removed_afterwards(folder):
                    pass
