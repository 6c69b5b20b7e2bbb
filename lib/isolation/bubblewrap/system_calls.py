"""Refuse the system calls that reach past a box's namespaces.

The kernel's keyrings hold the operator's Kerberos tickets and the like. A vsock leads from a
virtual machine to its host with no network, and io_uring could open one unseen.
"""

import errno
import platform
import struct
from typing import NamedTuple

from lib.isolation.interface import NoIsolation


class _Numbers(NamedTuple):
    architecture: int
    socket: int
    keyrings: tuple[int, int, int]
    """add_key, request_key and keyctl."""


_MACHINES = {
    "x86_64": _Numbers(0xC000003E, 41, (248, 249, 250)),
    "aarch64": _Numbers(0xC00000B7, 198, (217, 218, 219)),
}
_IO_URING_SETUP, _FIRST_OF_X32, _AF_VSOCK = 425, 0x40000000, 40
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x50000 | errno.ENOSYS


def seccomp_filter() -> bytes:
    """The BPF program for bwrap's --seccomp. It refuses all 32-bit calls, whose numbers differ."""
    if not (numbers := _MACHINES.get(platform.machine())):
        raise NoIsolation(
            f"Commands can be confined only on {' and '.join(_MACHINES)}, and this machine is "
            f"{platform.machine()}. Set RUNNER to kubernetes or none."
        )
    refused = (*numbers.keyrings, _IO_URING_SETUP)
    refuse = _step(_RETURN, _REFUSE)
    return b"".join(
        [
            _step(_LOAD, _ARCHITECTURE),
            _step(_IF_EQUAL, numbers.architecture, skip_if_so=1) + refuse,
            _step(_LOAD, _CALL),
            _step(_IF_AT_LEAST, _FIRST_OF_X32, skip_if_not=1) + refuse,
            *(_step(_IF_EQUAL, call, skip_if_not=1) + refuse for call in refused),
            _step(_IF_EQUAL, numbers.socket, skip_if_not=3),
            _step(_LOAD, _FIRST_ARGUMENT),
            _step(_IF_EQUAL, _AF_VSOCK, skip_if_not=1) + refuse,
            _step(_RETURN, _ALLOW),
        ]
    )


def _step(code: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)
