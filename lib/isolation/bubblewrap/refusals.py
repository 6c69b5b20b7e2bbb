"""Say why bwrap could not isolate a command, and what the operator can do about it."""

import re
from contextlib import suppress
from pathlib import Path

from lib.isolation.interface import NoIsolation

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ABOUT_NAMESPACES = re.compile(r"namespace|[ug]id map|loopback|mount proc|/ slave|pivot_root")


def refusal(said: str, in_pod: bool) -> NoIsolation:
    return NoIsolation(
        f"bubblewrap could not isolate a command ({said or 'no answer'}). {_fix(said, in_pod)}"
    )


def _fix(said: str, in_pod: bool) -> str:
    if "Unknown option" in said or "setuid" in said:
        return "Install bubblewrap 0.8 or newer, without the setuid bit."
    if in_pod:
        return "A restricted pod may make no user namespace. Set RUNNER=kubernetes."
    if not _ABOUT_NAMESPACES.search(said):
        return "Check RUNNER_TOOLS and TMPDIR, or set RUNNER=none."
    with suppress(OSError):
        if _APPARMOR.read_text().strip() == "1":
            return (
                "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Give bwrap the "
                "profile in docs/runners.md."
            )
    return (
        "Allow user namespaces (sysctl user.max_user_namespaces and "
        "kernel.unprivileged_userns_clone), and run the agents outside any container."
    )
