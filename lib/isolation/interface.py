"""What every runner offers: a box that holds one tree of files, and runs commands in it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from lib.base.check_lines import CheckLine
from lib.git.commit import Commit

MOST_OUTPUT = 2 << 20
"""The bytes of a command's output that are kept: its end, and if there is more, its start too."""
LARGEST_READ = 20 << 20
NO_PLAIN_FILE = "no plain file"
Limit = Literal["", "time", "output", "disk", "memory", "run"]
"""`run` is a shorter limit on time than usual, because the agent's run was about to end."""


class NoIsolation(Exception):
    """No box can be had here, so nothing runs.

    The message says why and names the fix. It is for the operator, and may name their machines.
    """


@dataclass(frozen=True)
class Ran:
    exit_code: int
    output: bytes
    """stdout and stderr together. It is untrusted."""
    seconds: float
    limit: Limit = ""
    """The limit at which we or the system ended the command, if that happened."""

    @property
    def passed(self) -> bool:
        return not self.exit_code and not self.limit


class Box(Protocol):
    """Commands share its tree, its HOME and its temp folder, and no process outlives its command.

    Every method may raise NoIsolation, and raises Stopped if the process is told to stop.
    """

    def run(self, command: str, seconds: float, wants_network: bool) -> Ran:
        """Run one line with `sh -c` at the top of the tree.

        It has the network only if it `wants_network` and the operator has set RUNNER_NETWORK. Once
        a command has run without the network, no later one in this box wants it.
        """

    def digests(self, paths: Sequence[str]) -> dict[str, str]:
        """For each of these paths that exists, a text that changes whenever its content does.

        It is NO_PLAIN_FILE for a link, a folder or a device, and for a path that leads through a
        link. No link is followed.
        """

    def read(self, path: str) -> bytes | None:
        """None unless it is a plain file of at most LARGEST_READ bytes. No link is followed."""


class Runner(Protocol):
    def box(self, commit: Commit) -> AbstractContextManager[Box]:
        """Make a box with the commit's files, their modes and its links, and no git directory.

        Nothing of it is left when the block ends.
        """

    def inspect(self) -> Iterator[CheckLine]:
        """For `agent check`: really try a box, and say what is wrong with it."""
