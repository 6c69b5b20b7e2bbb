"""Run one command under bubblewrap, and end it at the first limit that it reaches."""

import os
import select
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO

import psutil

from lib.base.process import child
from lib.base.stopping import short_waits
from lib.base.text import one_line
from lib.config.settings import Settings
from lib.isolation.bubblewrap import account, results
from lib.isolation.bubblewrap.limits import MOST_PROCESSES, Meter
from lib.isolation.bubblewrap.refusals import refusal
from lib.isolation.bubblewrap.scratch import Scratch
from lib.isolation.bubblewrap.surroundings import surroundings
from lib.isolation.bubblewrap.system_calls import seccomp_filter
from lib.isolation.bubblewrap.view import View
from lib.isolation.interface import Limit, NoIsolation, Ran
from lib.isolation.output import Output

_START_SECONDS, _END_SECONDS = 60, 10
_CONFINED = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    # The kernel takes the parent to be the thread that started bwrap. That thread waits in `run`.
    *("--die-with-parent", "--new-session", "--clearenv"),
)
# The shell prints a zero byte and waits for our answer. So we can tell bwrap's failure from the
# command's, and no command starts if we were killed before --die-with-parent took effect.
# dash calls the limit on processes -p, and other shells call it -u.
_LAUNCHER = """
ulimit -c 0; ulimit -f "$1"; { ulimit -u "$2" || ulimit -p "$2"; } 2>/dev/null
{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
printf '\\0' && read -r answer && exec /bin/sh -c -- "$3" </dev/null
"""


class BubblewrapBox:
    def __init__(self, program: str, view: View, scratch: Scratch, settings: Settings) -> None:
        self.view, self.scratch = view, scratch
        self._program, self._settings = program, settings

    def run(self, command: str, seconds: float, wants_network: bool) -> Ran:
        has_network = wants_network and self._settings.runner.network
        began, output = time.monotonic(), Output()
        with ExitStack() as stack:
            process = self._start(self._arguments(command, has_network), stack)
            assert process.stdin and process.stdout
            first = self._first_process(process, process.stdout)
            # A command can open /dev/stdout and /dev/stderr only if the pipe is its user's.
            os.fchown(process.stdout.fileno(), *account.ids())
            meter = Meter(first, self.scratch, self._settings.runner.memory_mb)
            try:
                with suppress(BrokenPipeError):
                    process.stdin.write(b"\n")
                limit = _follow(process.stdout, output, meter, seconds)
            finally:
                _end_all(first)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_END_SECONDS)
        limit = limit or meter.limit_reached()
        return Ran(process.returncode, output.kept(), time.monotonic() - began, limit)

    def digests(self, paths: Sequence[str]) -> dict[str, str]:
        return {path: text for path in paths if (text := results.digest(self.scratch.tree, path))}

    def read(self, path: str) -> bytes | None:
        return results.read(self.scratch.tree, path)

    def _arguments(self, command: str, has_network: bool) -> list[str]:
        blocks_of_one_file = self.scratch.room // 512
        return [
            *_CONFINED,
            *(["--share-net"] if has_network else []),
            *self.scratch.mounts(),
            *self.view.arguments,
            *surroundings(self.scratch, self._settings.network, has_network),
            # These two lie in memory, where nothing would limit what is written.
            *("--remount-ro", "/dev", "--remount-ro", "/"),
            *("/bin/sh", "-c", _LAUNCHER, "sh", str(blocks_of_one_file), str(MOST_PROCESSES)),
            command.replace("\0", ""),
        ]

    def _start(self, arguments: list[str], stack: ExitStack) -> "subprocess.Popen[bytes]":
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        # bwrap is process 1 in the box, where its own environment can be read.
        options = {"env": {}, "cwd": "/", "bufsize": 0, "umask": 0o022}
        options |= account.process_options()
        calls = os.memfd_create("seccomp")
        stack.callback(os.close, calls)
        os.pwrite(calls, seccomp_filter(), 0)
        command = [self._program, "--seccomp", str(calls), *arguments]
        try:
            started = child(command, pass_fds=[calls], **pipes, **options)
            return stack.enter_context(started).process
        except OSError as error:
            raise NoIsolation(
                f"{self._program} could not be started ({error.strerror}). Install the system's "
                "package bubblewrap, which every user may run."
            ) from None

    def _first_process(self, bwrap: "subprocess.Popen[bytes]", pipe: IO[bytes]) -> psutil.Process:
        """Wait until the box stands, and return its process 1."""
        said = b""
        for short in short_waits(_START_SECONDS):
            if (more := _read(pipe, short)) == b"":
                break
            said += more or b""
            if said.endswith(b"\0"):
                with suppress(psutil.Error, IndexError):
                    return psutil.Process(bwrap.pid).children()[0]
        raise refusal(one_line(said.decode(errors="replace"), 300), self._settings.in_pod)


def _follow(pipe: IO[bytes], output: Output, meter: Meter, seconds: float) -> Limit:
    """Collect the output. Process 1 keeps the pipe open until the command's shell has ended."""
    for short in short_waits(seconds):
        if (more := _read(pipe, short)) == b"":
            return ""
        output.add(more or b"")
        if output.is_flood:
            return "output"
        if meter.is_due() and (limit := meter.limit_reached()):
            return limit
    return "time"


def _read(pipe: IO[bytes], seconds: float) -> bytes | None:
    """None if nothing came in that time, and no bytes at the pipe's end."""
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    return os.read(pipe.fileno(), 1 << 16) if waiting.poll(seconds * 1000) else None


def _end_all(first: psutil.Process) -> None:
    """The kernel ends every other process of the box before process 1 becomes a zombie."""
    with suppress(psutil.NoSuchProcess):
        first.kill()
        for _ in short_waits(_END_SECONDS):
            if not first.is_running() or first.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.005)
        raise NoIsolation("A command's processes could not be ended. Check this machine's disks.")
