"""Start the `agent` command without paying for its imports each time."""

import gc
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil
from support import fork_server

from cli.main import main


class Launcher:
    """A process with no threads, which forks one child for each run. Make it before any thread.

    `prepare` is called in that process, once.
    """

    def __init__(self, prepare: Callable[[], None] = lambda: None) -> None:
        self._pipe, theirs = Pipe()
        self._pid = 0
        if not os.fork():
            self._pipe.close()
            prepare()
            _serve(theirs)
        theirs.close()

    def run(self, args: Sequence[str], env: Mapping[str, str], log: Path) -> int:
        self._pipe.send((args, env, log))
        self._pid = self._pipe.recv()
        self._pipe.send("go")  # only now could `kill` find it
        return int(self._pipe.recv())

    def kill(self) -> None:
        """SIGKILL for the run and its git processes, as when a pod is killed."""
        run = psutil.Process(self._pid)
        for process in (run, *run.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _serve(pipe: Connection) -> NoReturn:
    """It imports the modules, and compiles the patterns, that its earlier children needed."""
    try:
        fork_server.keep_patterns()
        with tempfile.TemporaryDirectory(prefix="launcher-") as folder:
            while True:
                order = pipe.recv()
                for file in Path(folder).glob("*.needs"):
                    fork_server.meet_needs(file)
                gc.freeze()
                if not (pid := os.fork()):
                    _child(pipe, order, Path(folder))
                pipe.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _child(pipe: Connection, order: tuple[Any, ...], folder: Path) -> NoReturn:
    code, known = 70, (len(sys.modules), len(fork_server.patterns))
    gc.disable()
    try:
        pipe.send(os.getpid())
        pipe.recv()
        code = _agent(*order)
        fork_server.note_needs(folder, *known)
    finally:
        os._exit(code)


def _agent(args: Sequence[str], env: Mapping[str, str], log: Path) -> int:
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.stdout = sys.stderr = log.open("a", buffering=1, encoding="utf-8")
    try:
        main(args, "agent")
    except SystemExit as end:
        return int(end.code or 0)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
    return 70
