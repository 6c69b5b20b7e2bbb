"""A throw-away PostgreSQL server on loopback."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

from support import CACHE

CONDA_PREFIX = CACHE / "postgres"
OFF_PATH = [  # where Debian, Red Hat and Homebrew put the server
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
]


def unprivileged():
    """Arguments for subprocess. PostgreSQL refuses to run as root."""
    options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return options


def server_folder(prefix):
    """Under root the server is another user, who may not enter pytest's tmp_path or TMPDIR."""
    return Path(tempfile.mkdtemp(prefix=prefix, dir="/tmp" if os.geteuid() == 0 else None))


def find_programs():
    """The folder of a PostgreSQL server that the tests can run, or None."""
    folders = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    for pattern in OFF_PATH:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    for folder in [*folders, CONDA_PREFIX / "bin"]:
        try:
            version = [folder / "postgres", "--version"]
            subprocess.run(version, check=True, capture_output=True, **unprivileged())
        except (OSError, subprocess.CalledProcessError):
            continue
        return folder
    return None


class Postgres:
    """Runs for as long as its `with` block lasts. `stop` and `start` keep its data and port."""

    password = "correct-horse-battery-staple"

    def __init__(self, programs):
        self._programs = programs
        self._process = None

    def __enter__(self):
        self._folder = server_folder("postgres-")
        try:
            self._initialise()
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            self.url = self._url("postgres")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc):
        self.stop()
        shutil.rmtree(self._folder)

    def _initialise(self):
        options = unprivileged()
        password = self._folder / "password"
        password.write_text(self.password)
        if "user" in options:
            for path in (self._folder, password):
                os.chown(path, options["user"], options["group"])
        command = [self._programs / "initdb", self._folder / "data", f"--pwfile={password}"]
        command += ["--username=agents", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stderr}")

    def _url(self, database):
        return f"postgresql://agents:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self, as_replica=False):
        """A replica stays one until `SELECT pg_promote()`."""
        if as_replica:
            (self._folder / "data/standby.signal").touch()
        command = [self._programs / "postgres", "-D", self._folder / "data", f"--port={self.port}"]
        command += ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off"]
        log = self._folder / "log"
        with log.open("w") as out:
            self._process = subprocess.Popen(command, stdout=out, stderr=out, **unprivileged())
        deadline = time.monotonic() + 60
        while "ready to accept" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self):
        """Shut down now, dropping every connection."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait(60)
            self._process = None

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    @staticmethod
    def await_release(url):
        """Wait until no lock is held there. The server takes a moment to notice a killed run."""
        here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        held = f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND {here}"
        with psycopg.connect(url, autocommit=True) as connection:
            while connection.execute(held).fetchall():
                time.sleep(0.002)

    def drop_database(self, url):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")
