"""Run git in a git directory that we made, with no setting from the user or the repository."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from lib.base.errors import TEMP_FIX, NeedsPerson, TryAgain
from lib.base.process import child
from lib.base.stopping import short_waits
from lib.base.text import ending

USUAL_SECONDS = 600
_NO_ROOM = re.compile(r"(?m)^(?!remote:).*(unable to write|No space left|quota exceeded|signal 25)")
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.symlinks": "false",  # a link is checked out as a file that holds its target's name
    "core.attributesFile": os.devnull,
    "core.bigFileThreshold": "5m",  # a larger file is diffed as a binary
    "checkout.workers": "2",  # more would only queue behind a pod's CPU limit
    "credential.helper": "",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}
# These attributes outrank a repository's .gitattributes, which could otherwise change a file's
# bytes or hide its diff.
_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding\n"


class GitFailed(TryAgain):
    """git ended with an error. `said` is what it printed to stderr."""

    def __init__(self, said: str) -> None:
        full = f". {TEMP_FIX}" if _NO_ROOM.search(said) else ""
        super().__init__(f"git failed: {ending(said, 600)}{full}")
        self.said, self.is_out_of_room = said, bool(full)


def run_git(
    args: list[str],
    env: Mapping[str, str],
    stdin: bytes = b"",
    out: IO[bytes] | None = None,
    seconds: float = USUAL_SECONDS,
) -> bytes:
    git = shutil.which("git", path=env.get("PATH"))
    if not git:
        raise NeedsPerson("git is not on the PATH. Install it.")
    pipe = subprocess.PIPE
    with (
        _as_file(stdin) as given,
        child([git, *args], env=env, stdin=given, stdout=out or pipe, stderr=pipe) as started,
    ):
        for short in short_waits(seconds):
            with suppress(subprocess.TimeoutExpired):
                output, said = started.process.communicate(timeout=short)
                break
        else:
            raise GitFailed(f"no end after {seconds:.0f} s. The next run tries again.")
    # A killed git prints nothing, which a caller would take for "nothing was found".
    if (code := started.process.returncode) < 0:
        raise GitFailed(f"it died of signal {-code}")
    if code:
        raise GitFailed(said.decode(errors="replace").strip())
    return output or b""


@contextmanager
def _as_file(data: bytes) -> Iterator[IO[bytes]]:
    """Python stops feeding a pipe once a wait for the process has timed out, so we use a file."""
    with TemporaryFile() if data else Path(os.devnull).open("r+b") as file:
        file.write(data)
        file.seek(0)
        yield file


class Git:
    """A bare git directory that we made. Call the object to run a git command in it."""

    def __init__(self, folder: Path, env: Mapping[str, str], object_format: str = "sha1") -> None:
        """`env` has the PATH, and the proxy and CA settings."""
        self.folder, self._object_format = folder, object_format
        self._is_created = False
        self._env = {
            **env,
            "LC_ALL": "C",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "https:http:file",
            "GIT_LITERAL_PATHSPECS": "1",
        }

    def create(self) -> None:
        """Make the empty git directory. The first command does this if nothing else has."""
        self._is_created = True
        try:
            self(
                "init", "--quiet", "--bare", "--template=", f"--object-format={self._object_format}"
            )
            (self.folder / "info").mkdir(exist_ok=True)
            (self.folder / "info/attributes").write_text(_ATTRIBUTES)
        except BaseException:
            self._is_created = False
            raise

    def __call__(
        self,
        *args: str,
        config: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        out: IO[bytes] | None = None,
        seconds: float = USUAL_SECONDS,
    ) -> bytes:
        """Run git and return its output.

        We pass `config` through the environment, so that a token in it appears in no command line
        and no file.
        """
        if not self._is_created:
            self.create()
        entries = {**_CONFIG, **(config or {})}
        env = {**self._env, "GIT_CONFIG_COUNT": str(len(entries))}
        for index, (key, value) in enumerate(entries.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        where = ["-C", str(self.folder.parent), f"--git-dir={self.folder}"]
        return run_git([*where, *args], env, stdin, out, seconds)

    def text(self, *args: str) -> str:
        return self(*args).decode(errors="replace").strip()
