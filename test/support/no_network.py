"""Run a command in a network namespace that has nothing but loopback.

The clouds' libraries look for credentials on the network, so Claude Code is only ever started in a
cloud's mode from in here.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

_UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
_SET_FLAGS, _UP = 0x8914, 1


def is_possible():
    has_program = shutil.which("unshare")
    return has_program and subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0


def run(*command):
    wrapped = [*_UNSHARE, sys.executable, __file__, *map(str, command)]
    return subprocess.run(wrapped, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def is_inside():
    """Some kernels give each namespace unused tunnel devices too, so the routes are what count."""
    with open("/proc/net/route") as routes:  # noqa: PTH123
        return os.environ.get("NO_NETWORK") == "1" and len(routes.readlines()) <= 1


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.execve(sys.argv[1], sys.argv[1:], {**os.environ, "NO_NETWORK": "1"})
