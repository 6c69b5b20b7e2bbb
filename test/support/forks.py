"""Start `agent` as a fork of a process that has already imported it.

Most of a short run goes on starting Python, importing and compiling. A fork skips that, and is
still a process of its own, with its own variables, folder, pipes and exit code. This file is the
test's side, and fork_server.py is the other.
"""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import threading
from pathlib import Path

SERVER = Path(__file__).with_name("fork_server.py")
# Python and the C library read these only when a process starts. A fork can follow PYTHONPATH.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_")


class Forks(contextlib.ExitStack):
    """Starts Python scripts as forks. `env` holds the variables that their interpreter starts
    with, and `folder` what the forks share."""

    def __init__(self, folder, env):
        super().__init__()
        self.folder, self._env = folder, _read_at_start(env)
        self._starting = threading.Lock()
        self._socket = None

    def popen(self, argv, first_on_path=(), **options):
        """Like Popen, given `cwd`, `env` and all three streams. `first_on_path` goes before the
        fork's `sys.path`. Variables that need a new interpreter get one."""
        if _read_at_start(options["env"]) != self._env:
            return subprocess.Popen(argv, **options)
        order = {"argv": argv, "cwd": options["cwd"], "env": options["env"], "first": first_on_path}
        with self._starting:
            if not self._socket:
                self._start_server()
            return Fork(self._socket, order, **options)

    def _start_server(self):
        self._socket, theirs = socket.socketpair()
        command = [sys.executable, "-P", SERVER, str(theirs.fileno()), self.folder]
        # A fork keeps the server's `sys.stdout` and its like, so they must be made for pipes.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with theirs:
            server = subprocess.Popen(command, env=self._env, pass_fds=[theirs.fileno()], **pipes)
        self.enter_context(server)
        self.enter_context(self._socket)


class Fork(subprocess.Popen):
    """A Popen whose process is the fork server's. It replaces the three methods with which Popen
    starts a process and learns of its end, and talks to the server over a line of its own."""

    def __init__(self, server, order, **options):
        self._server, self._order = server, order
        super().__init__(order["argv"], **options)

    def _execute_child(self, *arguments):
        pipes = stdin, _, _, stdout, _, stderr = arguments[10:16]
        self._line, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._server, [b"!"], [theirs.fileno(), stdin, stdout, stderr])
        self._close_pipe_fds(*pipes)
        self._line.sendall(json.dumps(self._order, default=str).encode())
        self._line.shutdown(socket.SHUT_WR)
        self.pid = self._number()

    def _try_wait(self, flags):
        if flags & os.WNOHANG and not select.select([self._line], [], [], 0)[0]:
            return 0, 0
        with self._line:
            return self.pid, self._number()

    def _internal_poll(self, **_):
        if self._waitpid_lock.acquire(blocking=False):
            try:
                if self.returncode is None and (ended := self._try_wait(os.WNOHANG))[0]:
                    self._handle_exitstatus(ended[1])
            finally:
                self._waitpid_lock.release()
        return self.returncode

    def _number(self):
        if not (data := self._line.recv(4, socket.MSG_WAITALL)):
            raise RuntimeError("the fork server has ended; try NO_SHORTCUTS=1")
        return int.from_bytes(data)


def _read_at_start(env):
    return {
        name: env[name] for name in env.keys() - {"PYTHONPATH"} if name.startswith(READ_AT_START)
    }
