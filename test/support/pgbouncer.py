"""A throw-away PgBouncer in transaction mode on loopback, in front of a test's PostgreSQL."""

import os
import shutil
import socket
import subprocess
import time
from urllib.parse import urlsplit

from support.postgres import server_folder, unprivileged


def find_pgbouncer():
    """The program, or None. Debian puts it in /usr/sbin, which a user's PATH may lack."""
    return shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


class PgBouncer:
    """Runs for as long as its `with` block lasts. `url` leads through it to `server_url`.

    `settings` are those of pgbouncer.ini. `stop` and `start` keep its port.
    """

    def __init__(self, program, server_url, **settings):
        self._program, self.server_url = program, server_url
        self._settings = {"pool_mode": "transaction", "default_pool_size": 3} | settings
        self._process = None

    def __enter__(self):
        server = urlsplit(self.server_url)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = self.server_url.replace(f":{server.port}/", f":{self.port}/")
        self._folder = server_folder("pgbouncer-")
        settings = self._settings | {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": self._folder / "users",
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={server.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        (self._folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
        if user := unprivileged().get("user"):
            for path in (self._folder, *self._folder.iterdir()):
                os.chown(path, user, -1)
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc):
        self.stop()
        shutil.rmtree(self._folder)

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def start(self):
        command = [self._program, self._folder / "pgbouncer.ini"]
        with (self._folder / "log").open("w") as out:
            self._process = subprocess.Popen(command, stdout=out, stderr=out, **unprivileged())
        deadline = time.monotonic() + 60
        while "process up" not in self.log:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PgBouncer did not start:\n{self.log}")
            time.sleep(0.02)

    def stop(self):
        """Shut down now, dropping every connection."""
        if self._process:
            self._process.kill()
            self._process.wait(60)
            self._process = None
