"""Start `agent` as a fork of a process that has already imported it.

Most of a short run goes on starting Python, importing and compiling. A fork skips that, and is
still a process of its own, with its own variables, folder, pipes and exit code. This file is the
test's side, and fork_server.py is the other.
"""

import contextlib
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

SERVER = Path(__file__).with_name("fork_server.py")
TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}
# Python and the C library read these only when a process starts. A fork can follow PYTHONPATH.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_")


class Forks(contextlib.ExitStack):
    """Runs a Python script, one run at a time, with `folder` first on its `sys.path`.

    `env` holds the variables that its interpreter starts with.
    """

    def __init__(self, script, folder, env):
        super().__init__()
        self._script, self._folder, self._env = script, folder, _read_at_start(env)
        self._busy = threading.Lock()
        self._socket = None

    @contextlib.contextmanager
    def start(self, args, cwd, env):
        """Yields a Fork, or None if one is running or these variables need a new interpreter."""
        if _read_at_start(env) != self._env or not self._busy.acquire(blocking=False):
            yield None
            return
        try:
            if not self._socket:
                self._start_server()
            order = {"argv": [str(self._script), *args], "cwd": str(cwd), "env": env}
            (self._folder / "order.json").write_text(json.dumps(order))
            with Fork(self._socket) as fork:
                yield fork
        finally:
            self._busy.release()

    def _start_server(self):
        self._socket, theirs = socket.socketpair()
        command = [sys.executable, "-P", SERVER, str(theirs.fileno()), self._folder]
        # A fork keeps the server's `sys.stdout` and its like, so they must be made for pipes.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with theirs:
            server = subprocess.Popen(command, env=self._env, pass_fds=[theirs.fileno()], **pipes)
        self.enter_context(server)
        self.enter_context(self._socket)


class Fork(contextlib.ExitStack):
    """As much of Popen as it takes to run a command to its end."""

    def __init__(self, server):
        super().__init__()
        self._server, self.returncode = server, None
        (stdin, self._stdin), *outputs = os.pipe(), os.pipe(), os.pipe()
        theirs = [stdin, *(write for _, write in outputs)]
        socket.send_fds(server, [b"!"], theirs)
        for descriptor in theirs:
            os.close(descriptor)
        self.pid = self._number()
        self._threads, self._said = ThreadPoolExecutor(4), (io.BytesIO(), io.BytesIO())
        self._reading = [
            self._threads.submit(_read, read, said)
            for (read, _), said in zip(outputs, self._said, strict=True)
        ]
        self._ended = self._threads.submit(self._number)
        self.callback(self._threads.shutdown, wait=False)  # an orphan may hold a pipe open
        self.callback(self._ended.result)
        self.callback(self.kill)

    def communicate(self, text, timeout):
        self._threads.submit(_write, self._stdin, text or "")
        is_late = wait([*self._reading, self._ended], timeout).not_done
        out, err = (said.getvalue() for said in self._said)
        if is_late:
            raise subprocess.TimeoutExpired("agent", timeout, out, err)
        self.poll()
        return [io.TextIOWrapper(io.BytesIO(data), **TEXT).read() for data in (out, err)]

    def poll(self):
        if self._ended.done():
            self.returncode = self._ended.result()
        return self.returncode

    def kill(self):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def _number(self):
        if not (data := self._server.recv(4, socket.MSG_WAITALL)):
            raise RuntimeError("the fork server has ended; try NO_SHORTCUTS=1")
        return int.from_bytes(data, signed=True)


def _read_at_start(env):
    return {
        name: env[name] for name in env.keys() - {"PYTHONPATH"} if name.startswith(READ_AT_START)
    }


def _read(descriptor, said):
    with io.FileIO(descriptor) as pipe:
        shutil.copyfileobj(pipe, said)


def _write(descriptor, text):
    with contextlib.suppress(BrokenPipeError), os.fdopen(descriptor, "w", **TEXT) as pipe:
        pipe.write(text)
